"""Keeps compiled kernels on disk, and never serves a stale one.

Numba notices changes only in a kernel's own file, so the cache folder is named after the text of
all the code that goes into it.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

PACKAGE = Path(__file__).parents[2]
COMPILED_IN = ("hardware/*.py", "rules/segments.py", "rules/expression.py", "engines/compiled/*.py")

log = logging.getLogger("selfdual")


def cached_kernel(function: Callable[..., None]) -> Any:
    files = sorted(path for pattern in COMPILED_IN for path in PACKAGE.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    usual = numba.config.CACHE_DIR
    folder = Path(usual or platformdirs.user_cache_dir("selfdual"), digest.hexdigest()[:16])
    kernel = numba.njit(
        function, _nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True
    )
    # Only this folder will do: Numba's fallbacks are not named after the code.
    locators, numba.config.CACHE_DIR = numba.config.CACHE_LOCATOR_CLASSES, str(folder)
    numba.config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
    try:
        kernel.enable_caching()
    except RuntimeError:
        log.warning("Cannot write to %s, so the kernel is compiled on every run.", folder)
    else:
        kernel._cache.save_overload = _unless_full(kernel._cache.save_overload, folder)
        numba.core.event.register("numba:run_pass", _Notice(function.__qualname__))
    finally:
        numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES = usual, locators
    return kernel


def _unless_full(save: Callable[..., None], folder: Path) -> Callable[..., None]:
    """A cache that cannot be written is no reason to stop."""

    def saving(*arguments: Any) -> None:
        try:
            save(*arguments)
        except OSError as error:
            log.warning("Cannot keep the kernel in %s: %s.", folder, error.strerror)

    return saving


class _Notice(numba.core.event.Listener):  # type: ignore[misc]
    """Says why nothing is happening. No pass runs for a kernel that comes from the cache."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_start(self, event: Any) -> None:
        if event.data["qualname"] == self.name and "translate_bytecode" in event.data["name"]:
            log.info("Compiling a kernel. That happens once for each kind of number.")

    def on_end(self, event: Any) -> None:
        pass
