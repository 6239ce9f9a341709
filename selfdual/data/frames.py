"""Tables whose columns have types: data frames and Parquet files."""

import glob
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from selfdual.data.cells import number_in
from selfdual.data.labels import GAP, Labels
from selfdual.data.tables import Cells, DataTable, not_a_number
from selfdual.errors import InputError, brief
from selfdual.files import FilePath

HEAD = 200  # the rows that tell numbers from text


def is_frame(given: Any) -> bool:
    """Of pandas, Polars or Arrow."""
    return hasattr(given, "columns") and hasattr(given, "shape")


class Frame(DataTable):
    def __init__(self, origin: str, names: Sequence[str], arrays: Sequence[Any]) -> None:
        self._arrays = [_plain(each) for each in arrays]
        head = [
            ["0"] * len(each[:1]) if _is_numeric(each) else _texts(Labels.of(each[:HEAD]))
            for each in self._arrays
        ]
        super().__init__(origin, names, head)

    @classmethod
    def of(cls, frame: Any) -> Self:
        keys = list(getattr(frame, "column_names", frame.columns))
        if len(set(keys)) < len(keys):
            raise InputError("The data frame has several columns of one name. Rename them.")
        numbered = keys == list(range(len(keys)))
        names = ["" if numbered else str(key) for key in keys]
        return cls("The data frame", names, [frame[key] for key in keys])

    @classmethod
    def from_parquet(cls, path: FilePath) -> Self:
        import duckdb  # it is slow to import

        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
                database.execute("set enable_progress_bar = false")
                literal = glob.escape(str(Path(path).absolute()))
                columns = database.read_parquet(literal, hive_partitioning=False).fetchnumpy()
        except duckdb.InterruptException, RuntimeError:  # how DuckDB passes Ctrl-C on
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise InputError(f"Cannot read {path} as Parquet: {brief(error)}") from None
        return cls(str(path), list(columns), list(columns.values()))

    def read(self, columns: Sequence[int], text: Collection[int], gaps: bool) -> Cells:
        values, texts = np.zeros((len(self._arrays[0]), len(columns))), {}
        for place, column in enumerate(columns):
            array = self._arrays[column]
            if column in text:
                texts[place] = Labels.of(array)
            else:
                values[:, place] = array if _is_numeric(array) else self._numbers(column)
        return Cells(values, texts)

    def _numbers(self, column: int) -> NDArray[Any]:
        labels, numbers = Labels.of(self._arrays[column]), []
        for code, cell in enumerate(labels.names):
            try:
                numbers.append(number_in(cell))
            except ValueError:
                row = int(np.argmax(labels.codes == code))
                raise self.fault(row, column, not_a_number(cell)) from None
        return np.array([*numbers, np.nan])[labels.codes]


def _plain(column: Any) -> NDArray[Any]:
    if not np.ma.is_masked(column):
        return np.asarray(column)
    gap: Any = np.nan if _is_numeric(column) else None
    return np.asarray(np.where(column.mask, gap, column.data))


def _is_numeric(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf"


def _texts(labels: Labels) -> list[str]:
    return ["" if code == GAP else labels.names[code] for code in labels.codes]
