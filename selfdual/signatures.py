"""The parameters of functions, users' own among them."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Annotations may name what is imported only for type checkers."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
