"""Users' names as Verilog identifiers.

A name is only ever used with a fixed prefix or suffix, so it cannot be a keyword of any tool.
It never holds `__`, which is left for joining a name to an index or a port.
"""

import json
import re
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.names import Namespace, Shape

LONGEST = 60

type Texts = NDArray[Any]  # of str; `+` joins them without a Python loop


def identifier(name: str) -> str:
    plain = name.encode("ascii", "backslashreplace").decode()[:LONGEST]
    return "_".join(re.findall("[A-Za-z0-9]+", plain)) or "unnamed"


def quoted(name: str) -> str:
    """A name as it was given, on one line, for messages and the README."""
    return json.dumps(name, ensure_ascii=not name.isprintable())[1:-1]


def texts(items: object) -> Texts:
    return np.asarray(items).astype(str).astype(object)


def indices(shape: Shape, separator: str) -> Texts:
    """Every index of a tensor, in flat order."""
    axes = (map(str, range(size)) for size in shape)
    return np.array(list(map(separator.join, product(*axes))), object)


class Identifiers(Namespace):
    """They differ even to a file system that ignores letter case."""

    def __init__(self, *taken: str) -> None:
        super().__init__(taken, key=str.lower)

    def fresh(self, stem: str) -> str:
        stem = identifier(stem)
        return super().fresh(f"n{stem}" if stem[0].isdigit() else stem)
