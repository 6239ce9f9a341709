"""Tables whose columns have types: data frames and Parquet files."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from selfdual.data.cells import Cell, number_in
from selfdual.data.labels import GAP, Labels, column_key
from selfdual.data.tables import Cells, DataTable, not_a_number
from selfdual.errors import InputError, brief
from selfdual.files import FilePath

HEAD = 200  # the rows that tell numbers from text
PADDED = re.compile(r"0\d+")  # a code such as 007, which was kept as text to keep its zeros
# pandas saves a frame's index as its last columns, under any name.
PANDAS_INDEX = """select unnest(json_extract_string(decode(value), '$.index_columns[*]'))
    from parquet_kv_metadata(?) where key = 'pandas'"""


def is_frame(given: Any) -> bool:
    """Of pandas, Polars, Arrow or DuckDB."""
    return hasattr(given, "fetchnumpy") or (hasattr(given, "shape") and hasattr(given, "columns"))


def as_frame(given: Any, names: Collection[str] = ()) -> Frame | None:
    """Also of a data frame's row that has some of these `names`. None for anything else."""
    if isinstance(given, Frame):
        return given
    if is_frame(given):
        return Frame.of(given)
    if hasattr(given, "to_frame"):
        # Beside a lone name, numbers are those of a column's rows.
        keys = (k for k in getattr(given, "index", ()) if len(names) > 1 or isinstance(k, str))
        if not set(map(column_key, names)).isdisjoint(column_key(str(key)) for key in keys):
            return Frame.of(given.to_frame().T)
    return None


class Frame(DataTable):
    def __init__(self, origin: str, names: Sequence[str], arrays: Sequence[Any]) -> None:
        self._arrays = [_plain(each) for each in arrays]
        self._labels = {
            i: Labels.of(each) for i, each in enumerate(self._arrays) if not _is_numeric(each)
        }
        head = [
            _head(self._labels[i]) if i in self._labels else ["0"] * len(each[:1])
            for i, each in enumerate(self._arrays)
        ]
        super().__init__(origin, names, head)
        for i, labels in self._labels.items():
            if any(map(PADDED.fullmatch, labels.names)):
                self.kinds[i] = [Cell.WORD]

    @classmethod
    def of(cls, frame: Any) -> Self:
        if hasattr(frame, "fetchnumpy"):
            with _duckdb_errors("the DuckDB relation"):
                columns = frame.fetchnumpy()
            return cls("The relation", list(columns), list(columns.values()))
        keys = list(getattr(frame, "column_names", frame.columns))
        if len(set(keys)) < len(keys):
            raise InputError("The data frame has several columns of one name. Rename them.")
        return cls("The data frame", list(map(str, keys)), [frame[key] for key in keys])

    @classmethod
    def from_parquet(cls, path: FilePath) -> Self:
        import duckdb  # it is slow to import

        with (
            _duckdb_errors(f"{path} as Parquet"),
            duckdb.connect(config={"autoinstall_known_extensions": False}) as database,
        ):
            database.execute("set enable_progress_bar = false")
            literal = glob.escape(str(Path(path).absolute()))
            columns = database.read_parquet(literal, hive_partitioning=False).fetchnumpy()
            indices = database.execute(PANDAS_INDEX, [literal]).fetchall()
        table = cls(str(path), list(columns), list(columns.values()))
        table.row_numbers |= {i for i, name in enumerate(columns) if (name,) in indices}
        return table

    def read(self, columns: Sequence[int], text: Collection[int], gaps: bool) -> Cells:
        values, texts = np.zeros((len(self._arrays[0]), len(columns))), {}
        for place, column in enumerate(columns):
            array = self._arrays[column]
            if column in text:
                texts[place] = self._labels.get(column) or Labels.of(array)
            else:
                values[:, place] = array if _is_numeric(array) else self._numbers(column)
        return Cells(values, texts)

    def _numbers(self, column: int) -> NDArray[Any]:
        labels, numbers = self._labels[column], []
        for code, cell in enumerate(labels.names):
            try:
                numbers.append(number_in(cell))
            except ValueError:
                row = int(np.argmax(labels.codes == code))
                raise self.fault(row, column, not_a_number(cell)) from None
        return np.array([*numbers, np.nan])[labels.codes]


@contextmanager
def _duckdb_errors(what: str) -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.InterruptException, RuntimeError:  # how DuckDB passes Ctrl-C on
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        raise InputError(f"Cannot read {what}: {brief(error)}") from None


def _plain(column: Any) -> NDArray[Any]:
    if hasattr(getattr(column, "type", None), "index_type"):  # Arrow's categories lose their gaps
        column = column.cast(column.type.value_type)
    if not np.ma.is_masked(column):
        return np.asarray(column)
    gap: Any = np.nan if _is_numeric(column) else None
    return np.asarray(np.where(column.mask, gap, column.data))


def _is_numeric(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf"


def _head(labels: Labels) -> list[str]:
    return ["" if code == GAP else labels.names[code] for code in labels.codes[:HEAD]]
