"""A Verilog module while it is being written, together with all its instances."""

import textwrap
from collections.abc import Iterable
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.rtl.names import Texts, texts

type Connection = (
    str | Texts
)  # what a port is joined to: the same in all instances, or one for each


def vector(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def literal(word: int, width: int) -> str:
    """`word` modulo 2**width."""
    return f"{'-' * (word < 0)}{width}'d{abs(word) % (1 << width)}"


def joined(parts: Iterable[str]) -> str:
    """A concatenation, on as many lines as it needs."""
    return "{" + "\n        ".join(textwrap.wrap(", ".join(parts), 88, break_long_words=False,
                                                 break_on_hyphens=False)) + "}"  # fmt: skip


class VerilogModule:
    """It notes which bits are read, so that the rest can be declared unused on purpose."""

    def __init__(self, name: str, purpose: str, rows: int = 1) -> None:
        self.name, self.purpose, self.rows = name, purpose, rows
        self.connections: dict[str, Connection] = {}
        self.outputs: dict[str, int] = {}  # with their widths
        self._ports: list[str] = []
        self._lines: list[str] = []
        self._settings: dict[str, NDArray[Any]] = {}
        self._unread: dict[str, int] = {}
        self._widths: dict[str, int] = {}
        self._numbers = count(1)

    def port(self, direction: str, name: str, width: int, connection: Connection) -> str:
        if name not in self.connections:
            self.connections[name], self._widths[name] = connection, width
            self._ports.append(f"{direction:6} wire {vector(width)}{name}")
            self._unread[name] = ((1 << width) - 1) * (direction == "input")
            self.outputs |= {name: width} if direction == "output" else {}
        return name

    def shared(self, name: str, width: int = 1) -> str:
        """A net that the top level has under the same name, such as the clock."""
        return self.read(self.port("input", name, width, name))

    def setting(self, name: str, values: NDArray[Any]) -> str:
        """A number for each instance: a literal if all agree, or else a parameter."""
        if values.min() == values.max():
            return str(int(values[0]))
        self._settings[name := name.upper()] = values.astype(np.int64)
        return name

    def wire(self, hint: str, width: int, driver: str = "", kind: str = "wire") -> str:
        return self.named(f"{hint}{next(self._numbers)}", width, driver, kind)

    def named(self, name: str, width: int, driver: str = "", kind: str = "wire") -> str:
        self.add(f"{kind} {vector(width)}{name}{f' = {driver}' if driver else ''};")
        self._widths[name], self._unread[name] = width, (1 << width) - 1
        return name

    def read(self, name: str, high: int | None = None, low: int = 0) -> str:
        """The text for some bits of a net; by default all of them."""
        high = self._widths[name] - 1 if high is None else high
        self._unread[name] &= ~((2 << high) - (1 << low))
        if high - low + 1 == self._widths[name]:
            return name
        return f"{name}[{high}:{low}]" if high > low else f"{name}[{low}]"

    def width(self, name: str) -> int:
        return self._widths[name]

    def clocked(self, register: str, value: str) -> None:
        self.add(f"always @(posedge {self.shared('clk')}) {register} <= {value};")

    def add(self, *lines: str) -> None:
        self._lines += lines

    def place(self, child: str, width: int, hint: str, sizes: str = "", **inputs: str) -> str:
        """An instance of a module whose one output is `out`. Returns the net that it drives."""
        out = self.wire(hint, width)
        ports = ", ".join(f".{port}({net})" for port, net in (inputs | {"out": out}).items())
        self.add(f"{child} {f'#({sizes}) ' if sizes else ''}make_{out} ({ports});")
        return out

    def text(self) -> str:
        unread = [
            self.read(name, high, low)
            for name, mask in list(self._unread.items())
            for high, low in _runs(mask)
        ]
        sink = ["", f"wire unused = &{joined(unread)};"] if unread else []
        defaults = [f"parameter {name} = {each[0]}" for name, each in self._settings.items()]
        return (
            f"// {self.purpose}\nmodule {self.name} {f'#{_listed(defaults)} ' if defaults else ''}"
            f"{_listed(self._ports)};\n"
            + "".join(f"    {line}\n" if line else "\n" for line in self._lines + sink)
            + "endmodule\n"
        )

    def instances(self, names: Texts) -> str:
        columns: list[Iterable[str]] = [self._overrides(), names]
        ports = []
        for port, connection in self.connections.items():
            ports.append(f".{port}({connection if isinstance(connection, str) else '%s'})")
            if not isinstance(connection, str):
                columns.append(connection)
        template = f"    {self.name} %s%s (\n        " + ",\n        ".join(ports) + ");\n"
        return "".join(map(template.__mod__, zip(*columns, strict=True)))

    def _overrides(self) -> Iterable[str]:
        if not self._settings:
            return repeat("", self.rows)
        changed = np.full(self.rows, "", object)
        for name, values in self._settings.items():
            rows = values != values[0]
            changed[rows] += f", .{name}(" + texts(values[rows]) + ")"
        return (each and f"#({each[2:]}) " for each in changed)


def _listed(lines: list[str]) -> str:
    return "(\n    " + ",\n    ".join(lines) + "\n)"


def _runs(mask: int) -> Iterable[tuple[int, int]]:
    """The highest and lowest bit of each run of ones."""
    while mask:
        high = mask.bit_length() - 1
        low = (~mask & ((2 << high) - 1)).bit_length()
        yield high, low
        mask &= (1 << low) - 1
