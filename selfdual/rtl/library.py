"""The files of one design, and the templates of those that no rule decides."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2

from selfdual.hardware.draws import SHIFTS
from selfdual.rtl.module import vector
from selfdual.rtl.names import Identifiers, identifier

PARTS = ("timer", "queue", "scramble", "control")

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
        self._tables: dict[str, str] = {}

    def name(self, wanted: str) -> str:
        return f"{self.top}_{self._names.fresh(wanted)}"

    def part(self, part: str, **values: Any) -> str:
        """The name of one of PARTS, which is written when it is first asked for."""
        name = f"{self.top}_{part}"
        if f"{name}.v" not in self.files:
            self.files[f"{name}.v"] = [render(f"{part}.v", name=name, **values)]
        return name

    def table(self, curve: str, **values: Any) -> str:
        """The name of a module that holds these segments of a curve."""
        if (key := repr((curve, values))) not in self._tables:
            name = self._tables[key] = self.name(f"{curve}_segments")
            self.files[f"{name}.v"] = [render("table.v", name=name, curve=curve, **values)]
        return self._tables[key]
