"""Where points run: in processes on this machine, or on a Dask cluster.

Both ways yield each point with its figures as it finishes, and stop their work when closed.
"""

import logging
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

import psutil

from selfdual.errors import InputError, missing
from selfdual.memory import memory_limit
from selfdual.sweeps.commands import Figures
from selfdual.sweeps.fingerprint import simulator
from selfdual.sweeps.points import Point, failure, run_point

CONNECT_SECONDS, WATCH_SECONDS = 10, 1
# Points are the unit of parallel work, and sums must not depend on the number of threads.
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
DIED = "The worker died while running this point, perhaps for lack of memory."

type Finishing = Generator[tuple[Point, Figures]]

log = logging.getLogger("selfdual")


def on_this_machine(points: Sequence[Point], workers: int | None) -> Finishing:
    import loky

    waiting, roomy = deque(points), max(memory_limit() // max(p.memory for p in points), 1)
    while waiting:
        size = min(workers or min(loky.cpu_count(), roomy), len(waiting))
        # One more than can run, so that no worker idles while a result is written down.
        suspects = deque((yield from _until_a_death(waiting, size, at_once=size + 1)))
        while suspects:  # a death breaks the whole pool; only a point run alone can be blamed
            for point in (yield from _until_a_death(suspects, 1, at_once=1)):
                yield point, failure(DIED)


def _until_a_death(
    waiting: deque[Point], workers: int, at_once: int
) -> Generator[tuple[Point, Figures], None, list[Point]]:
    """Takes points from `waiting`. If a worker dies, returns those taken and not finished."""
    import loky

    pool = loky.ProcessPoolExecutor(
        workers, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD
    )
    running: dict[Future[Figures], Point] = {}
    try:
        with suppress(BrokenExecutor):
            while waiting or running:
                while waiting and len(running) < at_once:
                    point = waiting.popleft()
                    running[Future()] = point  # it counts as taken even if the pool is broken
                    future = pool.submit(run_point, point.call, *(p.packed for p in point.parcels))
                    running[future] = running.popitem()[1]
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running[future], future.result()
                    del running[future]
    finally:
        pool.shutdown(kill_workers=bool(running))
    return list(running.values())


def _follow(parent: int) -> None:
    """Makes a worker leave Ctrl-C to its parent, and end if that is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                threading.Event().wait(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    log.setLevel(logging.ERROR)  # notices were given once, when the plan was read
    threading.Thread(target=watch, daemon=True).start()


def on_a_cluster(points: Sequence[Point], scheduler: str) -> Finishing:
    with _client(scheduler) as client, warnings.catch_warnings():
        from distributed import KilledWorker

        warnings.filterwarnings("ignore", "Sending large graph")
        if not client.nthreads():
            log.warning("The cluster has no workers yet. Waiting for one.")
            client.wait_for_workers(1)
        _check_simulator(client)
        # Tasks, not scattered data: the scheduler keeps a task, and so outlives a worker's death.
        parcels = {parcel.fingerprint: parcel for point in points for parcel in point.parcels}
        sent = {key: client.submit(bytes, p.packed, pure=False) for key, p in parcels.items()}
        running = {
            client.submit(
                run_point, point.call, *(sent[p.fingerprint] for p in point.parcels), pure=False
            ): point
            for point in points
        }
        for future in _finishing(client, list(running)):
            if future.status == "cancelled":
                raise InputError(
                    f"Lost the scheduler at {scheduler}. Run the sweep again to go on."
                )
            try:
                figures = future.result()
            except KilledWorker:
                figures = failure(DIED)
            except Exception as error:  # such as on a worker that joined late, without selfdual
                figures = failure(f"{type(error).__name__}: {error}")
            yield running.pop(future), figures


def _finishing(client: Any, futures: list[Any]) -> Iterator[Any]:
    """Each future as it ends. Says so when no worker is left to end any."""
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left, deserted = len(futures), False
    while left:
        try:
            yield ended.get(timeout=WATCH_SECONDS)
            left -= 1
        except Empty:
            with suppress(OSError):  # a lost scheduler cancels the futures
                was, deserted = deserted, client.status == "running" and not client.nthreads()
                if deserted and not was:
                    log.warning(
                        f"The cluster's workers have all left, with {left:,} point(s) to go. "
                        "Waiting for one. Ctrl-C keeps the finished points."
                    )


@contextmanager
def _client(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise missing("A Dask cluster", "distributed") from None
    try:
        get_address_host_port(scheduler)  # a client with a malformed address hangs when closed
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at '{scheduler}': {error}. "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from None
    with silence_logging_cmgr(logging.CRITICAL), client:  # it logs a lost scheduler as a traceback
        yield client


def _check_simulator(client: Any) -> None:
    def installed() -> str:  # nested, so that it travels whole to a worker with no selfdual
        from selfdual.sweeps.fingerprint import simulator

        return simulator()

    for worker, found in client.run(installed, on_error="return").items():
        if found != simulator() and not isinstance(found, OSError):  # that one has just left
            has = "no" if isinstance(found, ImportError) else "another version of"
            raise InputError(
                f"The worker at {worker} has {has} selfdual. Install this version on every worker."
            )
