"""Samples from arrays and NumPy files."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from selfdual.errors import InputError, listing
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats, finite
from selfdual.graph.names import Shape
from selfdual.memory import memory_limit

# zipfile raises RuntimeError for a password or an unknown compression.
DAMAGED = (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def as_rows(given: ArrayLike, shape: Shape, what: str, gaps: bool = False) -> Floats:
    """A sample may be flat, or lack axes of size 1. One number fills a whole sample."""
    array, size = finite(given, f"The data for {what}", gaps), math.prod(shape)

    def fits(sample: Shape) -> bool:
        return [n for n in sample if n != 1] in ([n for n in shape if n != 1], [size])

    if array.size == 1:
        return np.full((1, size), array.item())
    if array.size and (fits(array.shape[1:]) or fits(array.shape)):
        return array.reshape(-1, size)
    raise InputError(
        f"The data for {what} has shape {array.shape}. Give one sample of shape {shape}, "
        "or one or more along the first axis."
    )


def holds_arrays(path: FilePath) -> bool:
    return Path(path).suffix.lower() in (".npy", ".npz")


def arrays_for(side: Literal["x", "y"], arrays: Mapping[str, Any], names: Collection[str]) -> Any:
    """The inputs (x) or the targets (y) in a file: by the tensors' `names`, or else that array."""
    named = {name: arrays[name] for name in names if name in arrays}
    plain = [array for name, array in arrays.items() if name.lower() == side]
    if len(plain) == 1 and len(named) < len(names) and named.keys() <= {side}:
        return plain[0]
    if not named:
        raise InputError(
            f"The data holds the arrays {listing(arrays)}. Name them x and y, or after the "
            f"network's {'inputs' if side == 'x' else 'outputs'}: {listing(names)}."
        )
    return named


def read_arrays(path: FilePath) -> Mapping[str, ArrayLike] | ArrayLike:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            unpacked = sum(entry.file_size for entry in loaded.zip.infolist())
            if unpacked > memory_limit():
                raise MemoryError
            return dict(loaded)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except MemoryError:
        raise InputError(f"The arrays in {path} do not fit in memory. Use fewer rows.") from None
    except DAMAGED as error:
        raise InputError(f"{path} is not a whole NumPy file of numbers: {error}") from None
