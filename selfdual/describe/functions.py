"""Functions of signals that are more than one element. They work on plain arrays too."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from selfdual.describe import operations
from selfdual.describe.module import compute
from selfdual.describe.signal import Signal, Wiring, is_plain


def softmax(x: Any, axis: int = -1) -> Any:
    return _apply("softmax", partial(operations.softmax, axis=axis), x)


def log_softmax(x: Any, axis: int = -1) -> Any:
    return _apply("log_softmax", partial(operations.softmax, axis=axis, log=True), x)


def concatenate(parts: Iterable[Any], axis: int = 0) -> Any:
    """Join along an axis that they have. It takes no elements."""
    return _apply("concatenate", lambda net, *each: np.concatenate(each, axis), *parts)


def stack(parts: Iterable[Any], axis: int = 0) -> Any:
    """Join along a new axis. It takes no elements."""
    return _apply("stack", lambda net, *each: np.stack(each, axis), *parts)


def _apply(name: str, wiring: Wiring, *operands: Any) -> Any:
    make = partial(Signal, name, wiring)
    return compute(make, *map(np.asarray, operands)) if is_plain(*operands) else make(*operands)
