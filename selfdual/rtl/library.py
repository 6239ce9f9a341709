"""The files of one design, and the templates of those that no rule decides."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2

from selfdual.hardware.draws import SHIFTS
from selfdual.rtl.module import vector
from selfdual.rtl.names import Identifiers, identifier

PARTS = ("timer", "queue", "scramble", "control", "streams", "sums")

type Files = dict[str, Iterable[str]]  # by name, the text in blocks


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("selfdual.rtl"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(vector=vector, shifts=SHIFTS)
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.jinja").render(values)


class Library:
    """All modules are named after the top one, so that two exports can share a project."""

    def __init__(self, network: str) -> None:
        self.top = f"sd_{identifier(network)}"
        self.files: Files = {}
        self._names = Identifiers(*PARTS)
        self._variants: dict[str, str] = {}

    def name(self, wanted: str) -> str:
        return f"{self.top}_{self._names.fresh(wanted)}"

    def part(self, part: str, **values: Any) -> str:
        """The name of one of PARTS, which is written when it is first asked for."""
        name = f"{self.top}_{part}"
        if f"{name}.v" not in self.files:
            self.files[f"{name}.v"] = [render(f"{part}.v", name=name, **values)]
        return name

    def variant(self, template: str, hint: str, **values: Any) -> str:
        """The name of a module that is rendered once for each set of values."""
        if (key := repr((template, values))) not in self._variants:
            name = self._variants[key] = self.name(hint)
            self.files[f"{name}.v"] = [render(f"{template}.v", name=name, **values)]
        return self._variants[key]

    def table(self, curve: str, **values: Any) -> str:
        """The name of a module that holds these segments of a curve."""
        return self.variant("table", f"{curve}_segments", curve=curve, **values)
