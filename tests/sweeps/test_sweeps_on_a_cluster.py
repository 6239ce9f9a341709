"""Sweeps on a real Dask scheduler and workers, which these tests start on loopback."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from test_sweeps import kept, plan, until, untimed  # noqa: F401

import selfdual as sd
from selfdual.sweeps import sweep, workers

distributed = pytest.importorskip("distributed")

PLAN = """
command = "train"
[grid]
data = "rows.csv"
epochs = 1
rate = 0.125
scale = true
engine = "reference"
hardware = "chip.toml"
rounding = "stochastic"
forward_noise = [0, 0.05]
seed = [0, 1, 2]
[[case]]
network = "2-3-2"
[[case]]
network = "model.py:Net"
input-shape = "2"
"""
# Each also serves HTTP, which by default is open to other machines.
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and two workers' processes."""
    folder = tmp_path_factory.mktemp("cluster")
    found = folder / "scheduler.json"
    environment = os.environ | {"PYTHONPATH": str(Path(sd.__file__).parents[1])}
    with ExitStack() as stack:

        def start(program, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *options, *LOOPBACK]
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0", "--scheduler-file", found)
        until(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        address = json.loads(found.read_text())["address"]
        options = "--nthreads", "1", "--no-nanny", "--local-directory", folder
        processes = [start("worker", address, *options) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes


def test_one_worker_two_and_a_cluster_that_loses_one_give_one_table(plan, cluster, tmp_path):  # noqa: F811
    path, (address, processes) = plan(PLAN), cluster
    one, two = (sweep(path, out=tmp_path / str(n), workers=n) for n in (1, 2))
    with ThreadPoolExecutor(1) as background:
        running = background.submit(sweep, path, out=tmp_path / "far", scheduler=address)
        until(lambda: running.done() or (tmp_path / "far/points.sqlite").exists())
        for name in ("rows.csv", "model.py", "chip.toml"):  # so no worker can read them
            (tmp_path / name).unlink()
        until(lambda: running.done() or kept(tmp_path / "far") >= 2)
        processes[0].kill()
        assert kept(tmp_path / "far") < 12
        far = running.result(timeout=120)
    assert [row["status"] for row in one.rows] == ["ok"] * 12
    assert len({row["train_loss"] for row in one.rows}) == 12
    assert untimed(one.rows) == untimed(two.rows) == untimed(far.rows)
    assert far.reused == 0


def test_workers_with_other_code_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(workers, "simulator", lambda: "another")
    with pytest.raises(sd.InputError, match="has another version of selfdual"):
        sweep({"command": "compare", "grid": {"network": "chain"}}, scheduler=cluster[0])


def test_a_scheduler_that_does_not_answer_and_a_missing_extra_are_named(monkeypatch):
    chain = {"command": "compare", "grid": {"network": "chain"}}
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(sd.InputError, match="Cannot reach a Dask scheduler"):
            sweep(chain, scheduler=address)
        with pytest.raises(sd.InputError, match="such as tcp://HOST:8786"):
            sweep(chain, scheduler=address.replace("tcp", "tpc"))
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(sd.InputError, match="-m pip install distributed"):
            sweep(chain, scheduler=address)


def test_a_sweep_says_so_when_all_workers_have_left(tmp_path, monkeypatch):
    said, grid = [], {"network": "8-8-8", "construction": "loaded", "seed": range(12)}
    monkeypatch.setattr(workers.log, "warning", said.append)
    monkeypatch.setattr(workers, "WATCH_SECONDS", 0.1)
    options = {
        "processes": False,
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as local,
        ThreadPoolExecutor(1) as background,
    ):
        where = {"out": tmp_path, "scheduler": local.scheduler_address}
        running = background.submit(sweep, {"command": "compare", "grid": grid}, **where)
        until(lambda: running.done() or ((tmp_path / "points.sqlite").exists() and kept(tmp_path)))
        local.scale(0)
        until(lambda: running.done() or said)
        local.scale(1)
        assert running.result(timeout=120).passed
    assert "workers have all left" in said[0]
