"""Writing files so that a kill, a full disk or a second command leaves the earlier ones whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selfdual.errors import InputError, brief

type FilePath = str | os.PathLike[str]

LOCK = ".selfdual.lock"


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{brief(repr(given))} names no file or folder. Give a string or a path.")
    return Path(given)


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


@contextmanager
def locked(folder: FilePath) -> Iterator[None]:
    """Keeps other commands from writing into a folder. One made here goes if it stays empty."""
    import filelock  # it is slow to import

    path = as_path(folder).absolute()
    made = [each for each in (path, *path.parents) if not os.path.lexists(each)]
    lock = filelock.FileLock(path / LOCK, blocking=False)
    try:
        if os.path.isfile(path):  # noqa: PTH113 (it never raises)
            raise InputError(f"Cannot write into {folder}: it is a file. Name a folder.")
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another command is writing into {folder}. Wait for it, or name another folder."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror or error}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is still held, so that nobody else's lock is removed
            (path / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()


def same_file(first: FilePath, second: FilePath) -> bool:
    try:
        return Path(first).samefile(second)  # which knows if the disk ignores letter case
    except OSError, ValueError:
        return os.path.realpath(first) == os.path.realpath(second)
