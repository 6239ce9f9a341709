"""Writing an export into a folder that may hold an earlier one, and the user's own files."""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from selfdual.errors import InputError, listing
from selfdual.files import FilePath, locked
from selfdual.rtl.library import Files

MANIFEST = "export.sha256"  # as sha256sum writes it
SUFFIXES = (".v", ".hex", ".txt", ".md")


def write_folder(folder: FilePath, files: Files, overwrite: bool) -> list[Path]:
    """The earlier export's files all go before any new one comes, so the two never mix."""
    names = [MANIFEST, *sorted(files)]
    with locked(folder):
        try:
            earlier = _earlier_export(Path(folder), names, overwrite)
            with TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
                new, old = Path(scratch, "new"), Path(scratch, "old")
                _write(new, files)
                old.mkdir()
                leaving = [(path, old / path.name) for path in earlier]
                _move_all([*leaving, *((new / name, Path(folder, name)) for name in names)])
        except OSError as error:
            raise InputError(f"Cannot write into {folder}: {error.strerror or error}.") from None
    return [Path(folder, name) for name in names]


def _earlier_export(folder: Path, wanted: list[str], overwrite: bool) -> list[Path]:
    """Its files, with the manifest last, so that they are known even if the switch is cut short."""
    manifest, digests = folder / MANIFEST, {}
    if manifest.is_file():
        lines = manifest.read_text("utf-8", "replace").splitlines()
        digests = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    ours = [
        p for p in sorted(folder.iterdir()) if p.is_file() and (p.name in digests or _is_marked(p))
    ]
    taken = (
        folder / name for name in wanted if name != MANIFEST and os.path.lexists(folder / name)
    )
    if foreign := [p.name for p in taken if not (p.exists() and any(map(p.samefile, ours)))]:
        raise InputError(
            f"{folder} holds files that an export would overwrite and that selfdual did not "
            f"write: {listing(foreign)}. Move them, or name another folder."
        )
    if not overwrite and (edited := [p.name for p in ours if digests.get(p.name) != _digest(p)]):
        were = "were" if digests else "may have been"
        raise InputError(
            f"{folder} holds an export whose files {were} edited: "
            f"{listing(edited)}. Add --overwrite to replace them, or name another folder."
        )
    return [*ours, *[manifest] * manifest.is_file()]


def _write(folder: Path, files: Files) -> None:
    folder.mkdir()
    for name, blocks in files.items():
        with (folder / name).open("w", encoding="utf-8", newline="\n") as file:
            text = f"{_mark(name)} The next export here replaces it, unless it was edited."
            file.write(f"<!-- {text} -->\n" if name.endswith(".md") else f"// {text}\n")
            file.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
    lines = (f"{_digest(folder / name)}  {name}\n" for name in sorted(files))
    (folder / MANIFEST).write_text("".join(lines), "utf-8", newline="\n")


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """After an error or Ctrl-C, those that were moved are moved back."""
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        raise


def _mark(name: str) -> str:
    """In a file's first line. It holds the name, so a copy under another name is the user's."""
    return f"File {name}, written by selfdual."


def _is_marked(path: Path) -> bool:
    if path.suffix not in SUFFIXES:
        return False
    with path.open("rb") as file:
        return _mark(path.name).encode(errors="replace") in file.read(2**16)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
