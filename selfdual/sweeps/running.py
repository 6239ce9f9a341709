"""`sweep`: every point of a plan that has not been finished before."""

from collections.abc import Mapping
from contextlib import chdir, closing, nullcontext
from pathlib import Path
from typing import Any

from selfdual.errors import InputError
from selfdual.files import FilePath, as_path
from selfdual.sweeps.commands import FAILED, Figures
from selfdual.sweeps.folder import check_folder
from selfdual.sweeps.ledger import Ledger, ledger_in
from selfdual.sweeps.plan import Plan, PlanFile
from selfdual.sweeps.points import Point, points_of
from selfdual.sweeps.results import Sweep

MOST_WORKERS = 1024


def sweep(
    plan: FilePath | Mapping[str, Any],
    *,
    out: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Sweep:
    """Run `compare` or `train` at every point of a grid.

    Args:
        plan: a TOML file, or a dictionary of the same form. Paths in a file start from its folder.
        out: the folder for the table, the plots and the finished points, which are not run again.
            For `bits.toml` it is by default `bits.sweep`; for a dictionary, nothing is written.
        workers: how many processes to run on this machine; by default one for each core, as far
            as memory allows.
        scheduler: the address of a Dask scheduler, to run there instead.
    """
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or a scheduler, not both: a cluster has its own workers.")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise InputError(f"The workers must number 1 to {MOST_WORKERS:,}, not {workers!r}.")
    checked, points = _read(plan)
    if not out and not isinstance(plan, Mapping):
        out = Path(plan).with_name(f"{Path(plan).stem}.sweep")
    folder = as_path(out) if out else None
    if folder:
        check_folder(folder, checked.files)
    with ledger_in(folder) as ledger:
        known = {p.fingerprint: found for p in points if (found := ledger.find(p.fingerprint))}
        reused = sum(point.fingerprint in known for point in points)
        if waiting := {p.fingerprint: p for p in points if p.fingerprint not in known}:
            known |= _run(list(waiting.values()), len(known), ledger, workers, scheduler)

    # Where a figure has a key's name, as `rate` does, the column shows what was asked for.
    columns = ["status", *checked.figures, "seconds", "message"]
    rows = [
        {key: point.settings.get(key) for key in checked.keys}
        | {name: known[point.fingerprint].get(name) for name in columns if name not in checked.keys}
        for point in points
    ]
    result = Sweep(checked, rows, [point.case for point in points], reused, folder)
    if folder:
        result.save(folder)
    return result


def _read(source: FilePath | Mapping[str, Any]) -> tuple[Plan, list[Point]]:
    if isinstance(source, Mapping):
        origin, written, there = "The plan", PlanFile.parse(dict(source), "The plan"), None
    else:
        origin, written, there = str(source), PlanFile.read(source), chdir(Path(source).parent)
    try:
        with there or nullcontext():
            plan = Plan.of(written)
            return plan, points_of(plan)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _run(
    points: list[Point], done: int, ledger: Ledger, workers: int | None, scheduler: str | None
) -> dict[str, Figures]:
    from tqdm import tqdm

    from selfdual.sweeps.workers import on_a_cluster, on_this_machine

    finishing = (
        on_this_machine(points, workers) if scheduler is None else on_a_cluster(points, scheduler)
    )
    found = {}
    with closing(finishing):
        bar = tqdm(finishing, total=done + len(points), initial=done, unit="point", disable=None)
        for point, figures in bar:
            found[point.fingerprint] = figures
            if figures["status"] != FAILED:  # its cause may pass, so it is tried again next time
                ledger.keep(point.fingerprint, figures)
    return found
