"""`file.py:Name`: something in a user's own Python file. Only this module runs one."""

import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from selfdual.describe import layers, pytorch
from selfdual.errors import InputError, unknown


def script_in(text: str) -> tuple[str, str | None] | None:
    """The file and the name, if the text is of that form."""
    found = re.fullmatch(r"(.*\.py)(?::(\w*))?", text.strip(), re.IGNORECASE)
    return (found[1], found[2]) if found else None


def named_in_file(text: str, what: str, kind: Any) -> Any:
    """A construction or the like, which `@sd.WHAT` has made; None if the text names no file."""
    if not (script := script_in(text)):
        return None
    with defined_in(*script, 0, what) as found:
        if not isinstance(found, kind):
            raise InputError(f"{text} is no {what}. Make it one with @sd.{what}.")
        return found


@contextmanager
def defined_in(file: str, name: str | None, seed: int, what: str = "network") -> Iterator[Any]:
    """Gives what the file defines. Inside, errors of the user's code become messages."""
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"Cannot read {file}: there is no such file.")
    if not name:
        raise InputError(f"Name the {what} in {file} after a colon, as in {file}:Name.")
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
