"""`file.py:Name`: a network in a user's own Python file. This is the only place that runs one."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from selfdual.describe import layers, pytorch
from selfdual.errors import InputError, unknown


@contextmanager
def defined_in(file: str, name: str | None, seed: int) -> Iterator[Any]:
    """Gives what the file defines. Inside, errors of the user's code become messages."""
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"Cannot read {file}: there is no such file.")
    if not name:
        raise InputError(f"Name the network in {file} after a colon, as in {file}:Net.")
    spec = importlib.util.spec_from_loader(f"selfdual_user_{path.stem}", None)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # as Python does for a script
    try:
        code = compile(path.read_bytes(), path, "exec")
        if any(each.partition(".")[0] == "torch" for each in code.co_names):
            importlib.import_module("torch")  # first, so that it can be seeded
        # Standard output is for results.
        with redirect_stdout(sys.stderr), layers.seeded(seed), pytorch.seeded(seed):
            exec(code, vars(module))
            if name not in vars(module):
                public = (each for each in vars(module) if not each.startswith("_"))
                raise unknown(f"name in {file}", name, public)
            yield vars(module)[name]
    except InputError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(f"{file}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
