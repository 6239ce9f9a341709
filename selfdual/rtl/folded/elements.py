"""The modules of the folded elements that take one signal a tick."""

from collections.abc import Sequence
from dataclasses import replace

from selfdual.folding.passes import Access, Convert, Descend, Evaluate, Pass, Return, Sum, Transfer
from selfdual.rtl.datapath import Datapath, Value, constant, word_on
from selfdual.rtl.folded.counter import FLAG, Counter
from selfdual.rtl.folded.unit import READ_TICKS, Board, Unit, change_by, descended, shared
from selfdual.rtl.formulas import Formulas, steps_of
from selfdual.rules.expression import Op
from selfdual.rules.program import Program


class Element(Unit):
    def __init__(self, board: Board, title: str) -> None:
        super().__init__(board, title)
        self._formulas = Formulas(self.path, self.path.look_up)
        self._totals: dict[int, Value] = {}  # of a loss, by register
        self._kept: list[list[int]] = []  # the registers that each of its sweeps kept
        self._sweep: Pass | None = None

    def add(self, own: Pass) -> None:
        counter = self.counter(own)
        match own:
            case Sum():
                self._sum(counter, own)
            case Convert():
                self._convert(counter, own)
            case Return():
                self._return(counter, own)
            case Descend():
                self._descend(counter, own)
            case Evaluate():
                self._evaluate(counter, own)

    def take(self, own: Transfer, turn: int, word_bits: int) -> None:
        assert own.format
        counter = self.following(own, "take", turn)
        net = self.module.port("input", "word", word_bits, "word")
        for access in own.writes:
            self.write(counter, access, self.path.timed(word_on(net, own.format), 0))

    def give(self, own: Transfer, turn: int, word_bits: int) -> None:
        path, counter = self.path, self.following(own, "give", turn)
        on = replace(FLAG, net=self.module.port("input", f"giving{turn}", 1, f"giving[{turn}]"))
        ((word,),) = self.read(counter, own.reads, on=on).values()
        self.output(
            f"answer{turn}", path.choice(on, replace(word, fraction=0), constant(0)), word_bits
        )
        own.lasting = READ_TICKS

    def _total(self, counter: Counter, accesses: Sequence[Access]) -> Value:
        return self.path.sum([value for (value,) in self.read(counter, accesses).values()])

    def _sum(self, counter: Counter, own: Sum) -> None:
        path, total, last = self.path, self._total(counter, own.reads), constant(1)
        if own.terms > 1:
            last = counter.address(own.ends)[0] if own.ends else counter.is_last(own.loops.inner)
            ends = min(total.low, 0) * own.terms, max(total.high, 0) * own.terms
            total = path.running_sum(total, counter.is_first(last), *ends)
        total = self.fitted(counter, total, own.fitting) if own.fitting else total
        for access in own.writes:
            self.write(counter, access, total, when=last)

    def _convert(self, counter: Counter, own: Convert) -> None:
        path, rule, read = self.path, own.rule, self.read(counter, own.reads)
        sums = (path.sum([read[part][0] for part in parts]) for parts in own.operands)
        operands = dict(zip(rule.operands, sums, strict=True))
        if own.fitting:
            exact = (
                path.product(*operands.values())
                if rule.is_product
                else self._run(rule.program, [*operands.values()])
            )
            value = self.fitted(counter, exact, own.fitting)
            for access in (each for each in own.writes if each is not own.kept):
                self.write(counter, access, value)
        slopes = []
        for slope, fitting in own.slopes:
            given = [operands[name] for name in slope.operands]
            is_operand = slope.value.op is Op.OPERAND
            slopes.append(
                given[0]
                if is_operand
                else self.fitted(counter, self._run(slope.program, given), fitting)
            )
        if own.kept:
            self.write(counter, own.kept, *slopes)

    def _run(self, program: Program, operands: Sequence[Value]) -> Value:
        return self._formulas.run(program, [operands])[0]

    def _return(self, counter: Counter, own: Return) -> None:
        path, gradient = (
            self.path,
            self.fitted(counter, self._total(counter, own.gradients), own.fitting),
        )
        slopes = self.read(counter, [own.kept], path.stage(gradient) - READ_TICKS)[own.kept]
        if self.board.chip.wiring.construction.name in ("loaded", "unified"):  # they cross a bus
            slopes = [path.registered(each) for each in slopes]
        for slope, access, fittings, which in own.returning:
            exact = path.product(gradient, slopes[slope])
            gradients = [self.fitted(counter, exact, each) for each in fittings]
            self.write(
                counter, access, path.choice(counter.address(which)[0], gradients[-1], gradients[0])
            )

    def _descend(self, counter: Counter, own: Descend) -> None:
        path, form = self.path, own.weights.store.format
        total, steps = (
            self.fitted(counter, self._total(counter, own.gradients), own.fitting),
            constant(1),
        )
        assert form
        if own.totals and own.totals.format:
            before, after = (Access(own.totals, own.weights.address) for _ in range(2))
            (so_far,) = self.read(counter, [before], path.stage(total) - READ_TICKS)[before]
            so_far = path.choice(shared(path, "begins_batch"), constant(0), so_far)
            like = word_on("", own.totals.format)
            total = path.within(
                path.sum([so_far, total]), like.low, like.high, like.fraction, "total"
            )
            self.write(counter, after, total)
            steps = shared(path, "ends_batch")
        index = replace(own.weights.address, first=own.first)
        change = change_by(self.board, path, total, form, lambda: counter.address(index)[0])
        (weight,) = self.read(counter, [own.weights], path.stage(change) - READ_TICKS)[own.weights]
        for access in own.writes:
            self.write(counter, access, descended(path, weight, change, form), when=steps)

    def _evaluate(self, counter: Counter, own: Evaluate) -> None:
        path, formulas, program, steps = (
            self.path,
            self._formulas,
            own.program,
            steps_of(own.program),
        )
        read, known = self.read(counter, own.reads), formulas.constants(program) | self._totals
        parts = [read[each][0] for each in own.outputs]
        known |= {0: path.sum(parts), 1: read[own.target][0] if own.target else constant(0)}
        for maker, access in own.recalled.items():
            known |= dict(zip(self._kept[maker], read[access], strict=True))
        for register in (each for each in own.sweep.made if each in steps):
            op, (first, *_) = steps[register]
            if op is Op.TOTAL:  # of a constant
                known[register] = formulas.saturated(
                    path.product(known[first], constant(own.loops.places))
                )
            else:
                known[register] = (
                    known[first] if op is Op.LARGEST else formulas.step(program, register, known)
                )
        for register in own.sweep.reduced:
            total = self._reduced(counter, steps[register].op, known[steps[register].arguments[0]])
            self._totals[register] = formulas.bounded(program, register, total)
        own.waits = [(self._sweep, self._sweep.lasting)] if self._sweep else []
        self._sweep, self._kept = own, [*self._kept, own.sweep.kept]
        if own.kept:
            self.write(counter, own.kept, *(known[each] for each in own.sweep.kept))
        if own.fitting:
            gradient = self.fitted(counter, known[program.results[0]], own.fitting)
            for y in parts if own.restrains else ():
                ends = (constant(end, y.fraction) for end in (y.low, y.high))
                gradient = path.restrained(gradient, y, *ends)
            for access in own.writes:
                self.write(counter, access, gradient)

    def _reduced(self, counter: Counter, op: Op, term: Value) -> Value:
        """It stays as it is until the same sweep comes round again, and has a stage of 0."""
        path, count, working = self.path, counter.own.loops.places, self.path.arithmetic.working
        first = counter.is_first(counter.is_last())
        term, first, on = path.together(term, first, counter.on)
        like, stage = replace(term, net=""), path.stage(on)
        if op is Op.TOTAL:
            like = Value("", min(term.low, 0) * count, max(term.high, 0) * count, term.fraction)
            if max(map(abs, like.range(working.fraction))) > working.top:
                like = Value("", -working.top, working.top, working.fraction)
        if like.low == like.high:
            return like
        found = path.register("reduced", like)
        # A loop cannot be cut into stages, so it is built as plain logic.
        plain = Datapath(self.module, path.arithmetic)
        joined = plain.sum([found, term]) if op is Op.TOTAL else plain.larger(found, term)
        if like.high == working.top:
            joined = plain.clamped(joined, like.low, like.high, like.fraction)
        new = plain.text(plain.choice(first, term, joined), like.width, like.fraction)
        self.module.add(f"always @(posedge clk) if ({path.whole(on)}) {found.net} <= {new};")
        path.usage.luts += 2.5 * like.width
        counter.own.lasting = max(counter.own.lasting, stage + 1)
        return path.timed(
            path.wire("held", like.low, like.high, like.fraction, lambda _: path.whole(found)), 0
        )
