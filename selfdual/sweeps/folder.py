"""A sweep's folder, in which it replaces its own files and none of the user's."""

import os
from collections.abc import Iterable
from pathlib import Path

from selfdual.errors import InputError
from selfdual.files import FilePath, same_file

TABLE, MEAN_PLOT, PARETO_PLOT = "table.csv", "mean.png", "pareto.png"
LEDGER = "points.sqlite"
LAST_COLUMNS = b",seconds,message"


def check_folder(folder: FilePath, read: Iterable[Path]) -> None:
    """`read` are the files that the plan reads."""
    table, *plots = paths = [Path(folder, name) for name in (TABLE, MEAN_PLOT, PARETO_PLOT)]
    for path in (path for each in read for path in paths if same_file(each, path)):
        raise InputError(f"The sweep would overwrite {path}, which it reads. Name another folder.")
    if not _is_ours(table):
        swept = os.path.lexists(Path(folder, LEDGER))
        for path in filter(os.path.lexists, [table, *plots * (not swept)]):
            raise InputError(
                f"The sweep would overwrite {path}, which seems to be your own. Move it, "
                "or name another folder."
            )


def _is_ours(table: Path) -> bool:
    try:
        with table.open("rb") as file:
            return file.readline(2**20).rstrip().endswith(LAST_COLUMNS)
    except OSError:
        return False
