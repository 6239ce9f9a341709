"""Where each view may be written. Checked first, so that no long run ends in a refusal."""

import os

from selfdual.errors import InputError
from selfdual.files import FilePath, as_path, replacing

SUFFIXES = {
    "plot": (".png", ".svg", ".pdf"),
    "report": (".html", ".htm"),
    "waveform": (".vcd",),
    "table": (".csv",),
    "LaTeX table": (".tex",),
    "model": (".onnx",),
}


def check_destination(path: FilePath | None, view: str) -> None:
    """Refuse a path at which this view cannot be written. None asks for no file."""
    if path is None:
        return
    target = as_path(path).absolute()
    if target.suffix.lower() not in SUFFIXES[view]:
        endings = " or ".join(SUFFIXES[view])
        raise InputError(f"Cannot write a {view} to '{path}'. Give a name that ends in {endings}.")
    folder = next(each for each in target.parents if os.path.lexists(each))
    if os.path.isdir(target):  # noqa: PTH112, since Path.is_dir can raise
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder. Name another.")


def write_text(path: FilePath, view: str, text: str) -> None:
    check_destination(path, view)
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")
