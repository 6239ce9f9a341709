"""Writing files so that a kill or a full disk leaves the earlier one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selfdual.errors import InputError

type FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Gives a path to write to, with the same suffix; it becomes `path` only if all goes well."""
    target = Path(path).resolve()
    scratch = target.parent / f".{os.getpid()}.{target.name}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file. Name another.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
