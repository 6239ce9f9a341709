"""Digests by content, which are the same in every process and on every machine."""

import hashlib
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

PACKAGE = Path(__file__).parents[1]
CHANGE_NO_RESULT = ("cli", "views")


def fingerprint(content: Any) -> str:
    """Not a digest of its pickle, which varies with the hash seed and with what has been cached."""
    # Expressions share subexpressions. Each thing is kept, so that its id stays its own.
    seen: dict[int, tuple[bytes, Any]] = {}

    def digest(thing: Any) -> bytes:
        if thing is None or isinstance(thing, str | int | float | Enum | np.generic):
            return f"{thing!r};".encode()
        if id(thing) not in seen:
            whole = hashlib.sha256(f"{type(thing).__name__};".encode())
            if isinstance(thing, bytes):
                whole.update(thing)
            elif isinstance(thing, np.ndarray) and thing.dtype != object:
                whole.update(f"{thing.dtype}{thing.shape}".encode() + thing.tobytes())
            else:
                for part in _parts(thing):
                    whole.update(digest(part))
            seen[id(thing)] = whole.digest(), thing
        return seen[id(thing)][0]

    return digest([content]).hex()


def _parts(thing: Any) -> list[Any]:
    if is_dataclass(thing):
        return [getattr(thing, field.name) for field in fields(thing)]
    if isinstance(thing, BaseModel):  # what is set matters: an element inherits other delays
        return [thing.model_dump(exclude_unset=True)]
    if isinstance(thing, Mapping):
        return list(thing.items())
    return sorted(thing) if isinstance(thing, Set) else list(thing)


@cache
def simulator() -> str:
    """The fingerprint of selfdual's own code, so that one table never mixes two simulators."""
    files = sorted(path.relative_to(PACKAGE).parts for path in PACKAGE.rglob("*.py"))
    return fingerprint(
        [PACKAGE.joinpath(*f).read_text("utf-8") for f in files if f[0] not in CHANGE_NO_RESULT]
    )
