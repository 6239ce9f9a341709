"""Writes a plan as a tape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Fixed, Real
from selfdual.engines.compiled.blocks import BLOCK, stack
from selfdual.engines.compiled.layout import REGISTERS, MemoryLayout, padded
from selfdual.engines.compiled.runs import ABSENT, LISTED, MOVES, STAYS, Runs, cut, matrix_product
from selfdual.engines.compiled.streams import (
    FIRST_PARAMETER,
    LANES,
    Code,
    Phase,
    Plan,
    Stream,
    columns_of,
)
from selfdual.engines.compiled.tape import (
    BAND_WORDS,
    FORMULA_FITS,
    INSTRUCTION,
    NO_SKIP,
    PRODUCT_FITS,
    RATE_FIT,
    SUM_FITS,
    UPDATE_FIT,
    Tape,
)
from selfdual.engines.compiled.ways import Way, pattern, vanishing, way_of
from selfdual.graph.arrays import Floats, Indices, Mask
from selfdual.hardware.fixed import Fit, Quantity
from selfdual.rules import segments
from selfdual.rules.expression import Op
from selfdual.rules.program import Program
from selfdual.rules.updates import Optimiser

AT_ONCE = 128  # elements that go through a program together
FEWEST_FOR_MATRICES = 8  # samples
FEWEST_TO_BOUND = 1024  # updates
FITS = {
    **dict.fromkeys((Code.MULTIPLY, Code.DESCEND), PRODUCT_FITS),
    **dict.fromkeys((Code.ADD, Code.LIMIT, Code.DISTURB, Code.CHOICES), SUM_FITS),
    **dict.fromkeys((Code.FORMULA, Code.UPDATE), FORMULA_FITS),
}


class Writer:
    """Collects the arrays of a tape."""

    def __init__(
        self, plan: Plan, layout: MemoryLayout, arithmetic: Real, optimiser: Optimiser
    ) -> None:
        self.plan, self.layout, self.arithmetic = plan, layout, arithmetic
        self.fixed = fixed = arithmetic if isinstance(arithmetic, Fixed) else None
        self.rate: Any = optimiser.fixed_rate()[0] if fixed else optimiser.rate
        self.fits = _fits(fixed, optimiser)
        self.instructions = np.zeros(len(plan.streams), INSTRUCTION)
        self.blocks = np.empty(0, BLOCK)
        self.lists: list[Indices] = []
        self.listed = 0
        self.matrices: list[list[int]] = []
        self.gains: list[Floats] = []
        self.columns: list[tuple[int, int]] = []
        self.steps: list[tuple[int, ...]] = []
        self.constants: list[Any] = []
        self.programs: dict[tuple[Program, Code], int] = {}
        self.scratch = LANES  # the most words that a program or a matrix product needs

    def tape(self) -> Tape:
        streams, layout, table, fixed = (
            self.plan.streams,
            self.layout,
            self.instructions,
            self.fixed,
        )
        table["code"] = [stream.code for stream in streams]
        table["layer"] = [stream.layer for stream in streams]
        table["fit"] = [FITS[stream.code] + stream.quantity for stream in streams]
        table["operands"] = [len(stream.operands) for stream in streams]
        table["deviation"] = [stream.deviation for stream in streams]
        plain = table["code"] < Code.FORMULA
        if plain.any():
            self._vectors(np.flatnonzero(plain))
        fields = [self._program(stream) for stream in streams if stream.program]
        for i, name in enumerate(
            ("code", "fit", "first", "count", "first_step", "steps", "at_once")
        ):
            table[name][~plain] = [each[i] for each in fields]
        workings = (fixed.working if fixed else segments.WIDEST, segments.WIDEST)
        formula_curves, update_curves = (
            segments.tables([p for p, own in self.programs if fixed and own is code], working)
            for code, working in zip((Code.FORMULA, Code.UPDATE), workings, strict=True)
        )
        overhang, parameters = np.zeros(LANES, np.int32), np.zeros(layout.kept + LANES, np.int32)
        constants = layout.slot[FIRST_PARAMETER : self.plan.constant_nodes]
        parameters[constants] = np.arange(len(constants))
        return Tape(
            instructions=table,
            phases=np.searchsorted([stream.phase for stream in streams], range(len(Phase) + 1)),
            blocks=self.blocks,
            lists=np.concatenate([*self.lists, overhang]),
            matrices=np.array(self.matrices, np.int64).reshape(-1, 12),
            gains=np.concatenate([*self.gains, overhang], dtype=float),
            columns=np.array(self.columns, np.int32).ravel(),
            steps=np.array(self.steps, np.int32).ravel(),
            constants=np.array(self.constants, self.arithmetic.dtype),
            fits=np.array(self.fits, np.int64).ravel(),
            rate=self.rate,
            workings=np.array(workings, np.int64).ravel(),
            curves=formula_curves,
            update_curves=update_curves,
            fraction=fixed.carried.fraction if fixed else 0,
            parameters=parameters,
            kept=layout.kept,
            shared=layout.shared,
            width=layout.width,
            together=layout.together,
            registers=layout.registers,
            first_input=int(layout.slot[self.plan.inputs[0]]),
            first_target=int(layout.slot[self.plan.targets[0]]),
            recorded=layout.slot[self.plan.recorded],
        )

    def _vectors(self, chosen: NDArray[np.intp]) -> None:
        """The instructions that have no program."""
        streams, table = [self.plan.streams[i] for i in chosen], self.instructions
        runs, swapped = self._runs(streams)
        modes, codes = runs.modes, table["code"][chosen]
        modes[2, table["operands"][chosen] == 1] = ABSENT
        table["pattern"][chosen], table["key_mode"][chosen] = pattern(codes, *modes[:3]), modes[3]
        self.blocks, first = stack(runs.table, runs.first, self.layout.shared)
        table["first"][chosen] = first
        table["count"][chosen] = counts = np.diff(first, append=len(self.blocks))

        table["has_gains"][chosen] = has_gains = [each.gains is not None for each in streams]
        self.gains = [each.gains for each in streams if each.gains is not None]
        unlisted = np.where(has_gains, 0, [len(each.out) for each in streams])
        self.blocks["gain"] -= np.repeat(np.cumsum(unlisted) - unlisted, counts)

        table["vanishing"][chosen] = np.where(bool(self.fixed) | (modes[2] == ABSENT), 0, NO_SKIP)
        for i in np.flatnonzero((modes[2] != ABSENT) & (runs.sizes > 1)):
            instruction, stream = table[chosen[i]], streams[i]
            if modes[1, i] == STAYS and (stream.code is Code.DESCEND or not self.fixed):
                self._bound(instruction, self.layout.slot[stream.operands[not swapped[i]]])
            if self.fixed:
                self._hasten(instruction, modes[:3, i].tolist())
            elif stream.code is Code.MULTIPLY and self.layout.together >= FEWEST_FOR_MATRICES:
                own = runs.table[runs.first[i] :][: runs.sizes[i]]
                self._try_matrix(instruction, own, modes[:3, i].tolist())

    def _runs(self, streams: list[Stream]) -> tuple[Runs, Mask]:
        """With a column of keys; and the streams whose operands changed places."""
        columns, keyed = columns_of(streams, self.layout.slot), self.arithmetic.stochastic
        if keyed or any(stream.deviation for stream in streams):
            columns.append(np.concatenate([s.keys * (keyed or s.deviation > 0) for s in streams]))
        runs = cut(columns, np.array([len(stream.out) for stream in streams]))
        self._list(runs.lists)
        table = np.pad(runs.table, ((0, 0), (0, 4 - len(columns))))
        modes = np.pad(runs.modes, ((0, 4 - len(columns)), (0, 0)))
        # The kernel's quick loops expect the operand that moves least to come first.
        swapped = modes[1] > modes[2]
        own = np.repeat(swapped, runs.sizes)
        table[own, 2:4], modes[1:3, swapped] = table[own, 3:1:-1], modes[2:0:-1, swapped]
        return runs._replace(table=table, modes=modes), swapped

    def _hasten(self, instruction: Any, modes: list[int]) -> None:
        way = way_of(self.fits[instruction["fit"]])
        agrees = instruction["code"] != Code.DESCEND or way is way_of(self.fits[RATE_FIT])
        instruction["way"] = (
            way if agrees and sorted(modes) == [STAYS, MOVES, MOVES] else Way.CAREFUL
        )

    def _bound(self, instruction: Any, slots: Indices) -> None:
        """Find when a row of products with these slots may be skipped.

        An update looks at its inputs first. In float64, 0 × ∞ is not 0, but weights are finite.
        """
        span = int(np.ptp(slots)) + 1
        if instruction["code"] == Code.DESCEND and len(slots) >= max(FEWEST_TO_BOUND, 2 * span):
            fits = self.fits[instruction["fit"]], self.rate, self.fits[RATE_FIT]
            instruction["span_start"], instruction["span"] = slots.min(), span
            instruction["vanishing"] = vanishing(*fits) if self.fixed else 0
        elif slots.max() < self.layout.kept:
            instruction["vanishing"] = 0

    def _try_matrix(self, instruction: Any, runs: Indices, modes: list[int]) -> None:
        if product := matrix_product(runs, modes, self.layout.shared, self.layout.width):
            instruction["code"], instruction["first"] = Code.MATRIX, len(self.matrices)
            self.matrices.append(product)
            self.scratch = max(self.scratch, LANES + max(BAND_WORDS, LANES * product[2]))

    def _program(self, stream: Stream) -> tuple[int, ...]:
        """Its code and fit; its first column and its elements; its first step and its steps; and
        the elements that it takes at once."""
        program, code, first, count = (
            stream.program,
            stream.code,
            len(self.columns),
            len(stream.out),
        )
        assert program
        for column in (stream.keys, *(self.layout.slot[n] for n in (stream.out, *stream.operands))):
            moves = count == 1 or (np.diff(column) == 1).all()
            self.columns.append((MOVES, column[0]) if moves else (LISTED, self._list(column)))
        side_by_side = all(mode == MOVES for mode, _ in self.columns[first + 1 :])
        if code is Code.FORMULA and side_by_side and self._is_exact(program, stream.quantity):
            code = Code.CHOICES
        if (program, code) not in self.programs:
            self.programs[program, code], constants = len(self.steps), program.constants
            self.steps += [
                (Op.CONSTANT, len(self.constants) + i, 0, 0) for i in range(len(constants))
            ]
            self.steps += [(op, *arguments, 0, 0)[:4] for op, arguments in program.steps]
            self.steps += [(Op.HOLD, result, 0, 0) for result in program.results]
            self.constants += self._encoded(constants, code)
        steps = len(program.constants) + len(program.steps)
        sums = any(step.op in (Op.TOTAL, Op.LARGEST) for step in program.steps)
        at_once = padded(count if sums else min(count, AT_ONCE))
        self.scratch = max(self.scratch, at_once * (len(program.operands) + steps))
        return (
            code,
            FITS[code] + stream.quantity,
            first,
            count,
            self.programs[program, code],
            steps,
            at_once,
        )

    def _is_exact(self, program: Program, quantity: Quantity) -> bool:
        """Whether it gives the same in the memory's words as in the working format."""
        registers = len(program.operands) + len(program.constants) + len(program.steps)
        ops = {step.op for step in program.steps}
        if (
            not ops
            or ops - segments.EXACT
            or registers > REGISTERS
            or program.results != (registers - 1,)
        ):
            return False
        if not (fixed := self.fixed):
            return True
        largest, sums = (
            -fixed.carried.low,
            sum(s.op in (Op.ADD, Op.SUBTRACT) for s in program.steps),
        )
        words = [constant * fixed.one for constant in program.constants]
        return (
            all(abs(word) <= largest and word == int(word) for word in words)
            and largest << (sums + fixed.working.fraction - fixed.carried.fraction)
            <= fixed.working.top
            and not fixed.sum_fits[quantity].draw_mask
        )

    def _encoded(self, constants: tuple[float, ...], code: Code) -> list[Any]:
        if not self.fixed or code is Code.CHOICES:
            return [self.arithmetic.dtype(constant * self.arithmetic.one) for constant in constants]
        return list(
            (segments.WIDEST if code is Code.UPDATE else self.fixed.working).encode(constants)
        )

    def _list(self, numbers: Indices) -> int:
        self.lists.append(numbers)
        self.listed += len(numbers)
        return self.listed - len(numbers)


def _fits(fixed: Fixed | None, optimiser: Optimiser) -> list[Fit]:
    if not fixed:
        return [Fit(*[0] * len(Fit._fields))] * (UPDATE_FIT + 1)
    groups = fixed.product_fits, fixed.sum_fits, fixed.formula_fits
    exacts = fixed.carried.fraction + optimiser.fixed_rate()[1], segments.WIDEST.fraction
    updates = [fixed.fit(Quantity.WEIGHT, exact) for exact in exacts]
    return [group[quantity] for group in groups for quantity in sorted(group)] + updates
