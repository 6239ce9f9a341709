"""A plan as the text of an LLVM module: a function for each kind of nest, and the sample loop."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.compiled.code import Code
from selfdual.engines.compiled.curves import DECLARED
from selfdual.engines.compiled.loops import Loops
from selfdual.engines.compiled.nests import TURN, Asking, Given, Nest, Turns
from selfdual.engines.compiled.plan import Plan

MOST_INLINED = 48  # nests; so few are joined, and pass their values on in registers
SLACK = 1024  # bytes, by which a vector may be read past the end of an array


class Module:
    """`@run` takes the `arrays`, then the first sample, the one to stop at, and their number."""

    def __init__(self, plan: Plan, hasty: bool) -> None:
        self.plan, self.hasty, self._code = plan, hasty, Code()
        self._functions: dict[str, str] = {}  # names, by all the text after them
        self._tables: dict[int, tuple[int, NDArray[Any]]] = {}  # with their offsets
        self._table_bytes, self._calls = 0, 0
        self._write_samples()
        self.arrays, body = list(self._code.arrays), self._code.body()
        self.is_joined = self._calls <= MOST_INLINED and not plan.across
        inlined = "alwaysinline" if self.is_joined else "noinline"
        pointers = "".join(f"ptr noalias %{name}, " for name in self.arrays)
        self.text = "\n\n".join(
            [
                f"define void @run({pointers}i64 %start, i64 %stop, i64 %all) #0 {body}",
                *(f"define internal void @{name}{text}" for text, name in self._functions.items()),
                DECLARED,
                'attributes #0 = { nounwind "min-legal-vector-width"="512" }',
                f"attributes #1 = {{ {inlined} }}",
            ]
        )

    def tables(self) -> NDArray[np.uint8]:
        found = np.zeros(self._table_bytes + SLACK, np.uint8)
        for start, values in self._tables.values():
            found[start : start + values.nbytes] = values.reshape(-1).view(np.uint8)
        return found

    def _write_samples(self) -> None:
        code, plan = self._code, self.plan
        batch, given = plan.task.batch if plan.updates else 2**62, dict[str, Any]()
        with code.loop("sample", "%start", "%stop", lambda: given["samples"]) as sample:
            self._sample, done = sample, code.value(f"urem i64 {sample}, {batch}")
            left = code.value(f"sub i64 {batch}, {done}")
            count = code.value(f"call i64 @llvm.umin(i64 {left}, i64 {plan.together})")
            rest = code.value(f"sub i64 %stop, {sample}")
            count = code.value(f"call i64 @llvm.umin(i64 {count}, i64 {rest})")
            given["samples"] = count if plan.across else 1
            for step in plan.steps:
                if isinstance(step, Asking):
                    self._ask(given)
                else:
                    self._call(step, given) if isinstance(step, Nest) else self._take(step, given)
            after = code.value(f"add i64 {sample}, {given['samples']}")
            ends = (
                code.value(f"icmp eq i64 {a}, {b}") for a, b in ((count, left), (after, "%all"))
            )
            with code.when(code.value(f"or i1 {', '.join(ends)}"), "batch"):
                for nest in plan.after_batch:
                    self._call(nest, given)
            notes = code.value(f"load i64, ptr {code.array('overflows')}")
            with code.when(code.value(f"icmp ne i64 {notes}, 0"), "gave_up"):
                code.do("ret void")
                code.begin("never")
        code.do("ret void")

    def _ask(self, given: dict[str, Any]) -> None:
        """It is passed the arrays that it changes, so that LLVM knows."""
        code = self._code
        arrays = f"ptr {code.array('asked')}, ptr {code.array('overflows')}"
        samples = f"i64 {self._sample}, i64 {given['samples']}"
        code.do(f"call void {code.array('evaluator')}({samples}, {arrays})")

    def _take(self, turns: Turns, given: dict[str, Any]) -> None:
        code, order = self._code, np.ascontiguousarray(turns.order, np.int64)
        self._calls += MOST_INLINED
        with code.loop("turn", 0, order.size, len(TURN)) as turn:
            row = code.value(
                f"getelementptr i8, ptr {code.array('tables')}, i64 {self._table(order)}"
            )
            row = code.value(f"getelementptr i64, ptr {row}, i64 {turn}")
            fields = [
                code.value(f"getelementptr i64, ptr {row}, i64 {i}") for i in range(len(TURN))
            ]
            own = given | {
                n: code.value(f"load i64, ptr {f}") for n, f in zip(TURN, fields, strict=True)
            }
            for nest in code.cases(own["nest"], turns.nests):
                self._call(nest, own)

    def _call(self, nest: Nest, given: dict[str, Any]) -> None:
        code, own = self._code, Loops(nest, self.plan.vectors, self.hasty).code
        taken = [f"ptr noalias %{name}" for name in own.arrays]
        taken += (f"i64 {name}" for name, _ in own.numbers.values())
        label = f"{re.sub(r'[^A-Za-z0-9.]+', '_', nest.name)[:60]}.{len(self._functions)}"
        name = self._functions.setdefault(f"({', '.join(taken)}) #0 #1 {own.body()}", f'"{label}"')
        passed = []
        for each in own.arrays:
            pointer, array = code.array(each), self.plan.arrays.get(each)
            if array and array.per_sample:
                pointer = code.value(
                    f"getelementptr [{array.per_sample} x i64], ptr {pointer}, i64 {self._sample}"
                )
            passed.append(f"ptr {pointer}")
        for _, value in own.numbers.values():
            if isinstance(value, np.ndarray):
                value = self._table(value)
            passed.append(f"i64 {given[value.name] if isinstance(value, Given) else value}")
        code.do(f"call void @{name}({', '.join(passed)})")
        self._calls += 1

    def _table(self, values: NDArray[Any]) -> int:
        if id(values) not in self._tables:
            self._tables[id(values)] = self._table_bytes, values
            self._table_bytes += -(-values.nbytes // 64) * 64
        return self._tables[id(values)][0]
