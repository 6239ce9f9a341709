"""The text of one LLVM function, written a line at a time."""

from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

from numpy.typing import NDArray


class Code:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.arrays: dict[str, None] = {}  # the pointers that it takes
        # The numbers that it takes. Loops that differ only in these share one function.
        self.numbers: dict[Hashable, tuple[str, Any]] = {}
        self._variables: list[str] = []
        self._known: ChainMap[str, str] = ChainMap()
        self._block, self._names = "entry", count()

    def fresh(self, name: str = "v") -> str:
        return f"{name}{next(self._names)}"

    def value(self, instruction: str, again: bool = False) -> str:
        """Its result's name. What is known here is not worked out `again`, unless so asked."""
        if again or instruction not in self._known:
            self._known[instruction] = name = f"%{self.fresh()}"
            self.lines.append(f"  {name} = {instruction}")
        return self._known[instruction]

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def array(self, name: str) -> str:
        self.arrays[name] = None
        return f"%{name}"

    def number(self, name: str, value: Any, key: Hashable = None) -> str:
        found = self.numbers.setdefault((name, key), (f"%{name}.{len(self.numbers)}", value))
        return found[0]

    def table(self, values: NDArray[Any]) -> str:
        """A pointer to constants."""
        start = self.number("table", values, id(values))
        return self.value(f"getelementptr i8, ptr {self.array('tables')}, i64 {start}")

    def variable(self, kind: str, start: str = "zeroinitializer", line: int = 0) -> str:
        """It is set to `start` before this line. LLVM keeps it in a register."""
        name = f"%{self.fresh('sum')}"
        self._variables.append(f"  {name} = alloca {kind}")
        setting = f"  store {kind} {start}, ptr {name}"
        if line:
            self.lines[line - 1] += f"\n{setting}"
        else:
            self._variables.append(setting)
        return name

    def begin(self, block: str) -> None:
        self._block = block
        self.lines.append(f"{block}:")

    @contextmanager
    def when(self, truth: str, name: str = "then") -> Iterator[None]:
        block = self.fresh(name)
        self.do(f"br i1 {truth}, label %{block}, label %{block}.after")
        self.begin(block)
        with self._scope():
            yield
        self.do(f"br label %{block}.after")
        self.begin(f"{block}.after")

    @contextmanager
    def loop(self, name: str, start: Any, stop: Any, step: Any = 1) -> Iterator[str]:
        """Gives the counter. `step` may be made inside, by a function."""
        at, before = self.fresh(name), self._block
        entered = self.value(f"icmp slt i64 {start}, {stop}")
        self.do(f"br i1 {entered}, label %{at}.body, label %{at}.after")
        self.begin(f"{at}.body")
        self.do(f"%{at} = phi i64 [{start}, %{before}], [%{at}.next, %{at}.end]")
        with self._scope():
            yield f"%{at}"
            self.do(f"br label %{at}.end")
            self.begin(f"{at}.end")
            self.do(f"%{at}.next = add nsw i64 %{at}, {step() if callable(step) else step}")
            more = self.value(f"icmp slt i64 %{at}.next, {stop}")
            self.do(f"br i1 {more}, label %{at}.body, label %{at}.after")
        self.begin(f"{at}.after")

    def cases[T](self, number: str, cases: Mapping[int, T]) -> Iterator[T]:
        """Each case in turn, while the code for it is written."""
        block = self.fresh("case")
        labels = " ".join(f"i64 {each}, label %{block}.{each}" for each in cases)
        self.do(f"switch i64 {number}, label %{block}.after [{labels}]")
        for each, case in cases.items():
            self.begin(f"{block}.{each}")
            with self._scope():
                yield case
            self.do(f"br label %{block}.after")
        self.begin(f"{block}.after")

    def body(self) -> str:
        return "\n".join(["{", "entry:", *self._variables, *self.lines, "}"])

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents
