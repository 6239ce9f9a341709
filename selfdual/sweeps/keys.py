"""What a plan can vary. Keys come from the Python calls' signatures and the hardware's settings."""

import inspect
import os
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from selfdual.describe.load import load
from selfdual.describe.scripts import script_in
from selfdual.describe.shapes import read_shapes
from selfdual.errors import InputError, unknown
from selfdual.hardware.settings import FORMATS, Hardware
from selfdual.sweeps.commands import Command

# The first word of a key's place: what takes its value.
CALL, LOADING, SETTING = "call", "loading", "setting"
KINDS = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
}
SPELLINGS = {
    "constructions": "construction",
    "optimizer": "optimiser",
    "regularizer": "regulariser",
    "loss_weight": "loss_weights",
}


@dataclass(frozen=True)
class Key:
    place: tuple[str, ...]  # such as (SETTING, "delay", "link")
    name: str = field(compare=False)  # its column, as the plan first spelt it
    annotation: Any = field(compare=False, default=Any)  # of the parameter, place[1]

    def accept(self, value: Any) -> Any:
        """The value in its plain form, if it is of a kind that the key takes."""
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, float) and self.place[-1] in FORMATS:
            raise InputError(
                f'{self.name}: write a format in quotes, such as "16.10". As a number it would '
                "be the same as 16.1."
            )
        if isinstance(value, str):
            value = value.strip()
            is_name = self.place[-1] in ("construction", "engine") and not script_in(value)
            value = value.lower() if is_name else value
        whole = self.meaning(value)
        for word in reversed(self.place[2:]):
            whole = {word: whole}
        try:
            _checker(self.annotation).validate_python(whole)
        except ValidationError as error:
            faults = {each["type"] for each in error.errors() if each["input"] is whole}
            wanted = " or ".join(text for kind, text in KINDS.items() if kind in faults)
            remedy = f"Give {wanted}." if wanted else "See `--help` of the command."
            raise InputError(f"{self.name} cannot be {reprlib.repr(value)}. {remedy}") from None
        return value

    def meaning(self, value: Any) -> Any:
        """What the call takes for a value. TOML has no word for None."""
        if not isinstance(value, str):
            return value
        if value.lower() == "none" or (self.place[-1], value.lower()) == ("fixed", "float64"):
            return None
        return read_shapes([value]) if self.place[-1] == "input_shape" else value


class Keys:
    def __init__(self, command: Command) -> None:
        self.known: dict[str, tuple[tuple[str, ...], Any]] = {}
        for owner, function in ((CALL, command.call), (LOADING, load)):
            for name, annotation in list(_parameters(function))[owner == LOADING :]:
                name = SPELLINGS.get(name, name)
                if name not in command.unswept:
                    self.known.setdefault(name, ((owner, name), annotation))
        for section, table in Hardware():
            for name in type(table).model_fields:
                self.known.setdefault(name, ((SETTING, section, name), Any))
                self.known[f"{section}.{name}"] = (SETTING, section, name), Any
        self.found: dict[tuple[str, ...], Key] = {}

    def find(self, words: Sequence[str]) -> Key:
        """A known key, perhaps followed by names inside it: `delay.element.layer1.link`."""
        words = [*words[0].split("."), *words[1:]]
        for length in (2, 1):
            head = ".".join(words[:length]).strip().lstrip("-").lower().replace("-", "_")
            if (head := SPELLINGS.get(head, head)) in self.known:
                (place, annotation), inside = self.known[head], words[length:]
                key = Key((*place, *inside), ".".join([head, *inside]), annotation)
                return self.found.setdefault(key.place, key)
        raise unknown("key", ".".join(words), self.known)


def _parameters(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    annotations = get_type_hints(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            yield name, annotations[name]
        elif options := get_args(annotations[name]):
            yield from get_type_hints(*options).items()


@cache
def _checker(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True, strict=True))
