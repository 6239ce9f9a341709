"""One of the shared multipliers, with the logic around it. Each pass gives it another job."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from selfdual.engines.rounding_keys import site_of
from selfdual.folding.passes import Multiply, Store, Wave
from selfdual.folding.products import Axis
from selfdual.hardware.fixed import Format
from selfdual.rtl.datapath import Value, word_on
from selfdual.rtl.folded.pipeline import Pipeline
from selfdual.rtl.folded.unit import Board, change_by, descended

type Key = Callable[[Multiply, str], tuple[Value, Sequence[int]]]


class Lane:
    """A word is a whole number here, until a job says where its point lies."""

    def __init__(
        self, board: Board, parent: Pipeline, title: str, on: Mapping[Multiply, Value], key: Key
    ) -> None:
        """`key` gives a job's first index for a draw, and its step along each axis of lanes."""
        self.board, self.parent, self._key = board, parent, key
        self.path = board.pipeline(title, "One multiplier, which all layers share.")
        self.module, self.path.has_own_dsp = self.path.module, True
        self._given = cache(self._port)
        self._on, self.jobs = on, [*on]

    def given(self, value: Value) -> Value:
        """What the parent has for all lanes."""
        return self._given(self.parent.together(value)[0]) if value.net else value

    def own(self, name: str, like: Value, stage: int | None, connection: str) -> Value:
        """What is each lane's own."""
        found = replace(like, net=self.module.port("input", name, like.width, connection), lsb=0)
        return found if stage is None else self.path.timed(found, stage)

    def output(self, name: str, value: Value, width: int, connection: str) -> None:
        self.module.port("output", name, width, connection)
        self.module.add(f"assign {name} = {self.path.text(value, width)};")

    def pick(self, values: Iterable[tuple[Multiply, Value]]) -> Value:
        jobs: dict[Value, list[Value]] = {}
        for job, value in values:
            jobs.setdefault(value, []).append(self._on[job])
        if len(jobs) == 1:
            return next(iter(jobs))
        return self.path.pick(
            (self.given(self.parent.any(flags)), value) for value, flags in jobs.items()
        )

    def term(self, weight: Value, signals: Mapping[Store, Value], gradient: Value) -> Value:
        """Each job's product, in its format."""
        path, jobs = self.path, [*self._on]
        factors = {job: _factors(self.board, job, path, signals) for job in jobs}
        first = self.pick((job, gradient if job.wave is Wave.UPDATE else weight) for job in jobs)
        second = self.pick(
            (job, gradient if job.wave is Wave.BACKWARD else whole(factors[job][1])) for job in jobs
        )
        product = path.product(first, second)
        stage = path.stage(product)
        draw = cache(lambda: self._draw(jobs, "product", lambda job: job.site, stage))

        def fitted(job: Multiply) -> Value:
            exact = _as_product(path, product, *factors[job])
            return whole(path.fitted(exact, job.format, draw), job.format, path)

        return path.together(self.pick((job, fitted(job)) for job in jobs))[0]

    def gradient(self, total: Value) -> Value:
        """Of a weight, for one sample. `total` is the sum of its products."""
        path, seed = self.path, self.board.chip.seed
        jobs = [job for job in self._on if job.wave is Wave.UPDATE]

        def site(job: Multiply) -> int:
            return site_of(seed, job.products.parameter.branches, "dF/dx")

        draw = cache(lambda: self._draw(jobs, "tensor", site, path.stage(total)))

        def fitted(job: Multiply) -> Value:
            form, count = (
                job.products.formats.backward,
                math.prod(x.length for x in job.products.positions),
            )
            exact = as_word(path, total, job.format, count)
            return whole(path.fitted(exact, form, draw), form, path)

        return self.pick((job, fitted(job)) for job in jobs)

    def change(self, total: Value, batch: int) -> dict[Multiply, Value]:
        jobs = [job for job in self._on if job.wave is Wave.UPDATE]
        index = cache(lambda: self._index(jobs, "parameters"))
        return {
            job: change_by(
                self.board, self.path, as_word(self.path, total, backward, batch), forward, index
            )
            for job in jobs
            for forward, backward in [job.products.formats]
        }

    def updated(self, weight: Value, changes: Mapping[Multiply, Value]) -> Value:
        def new(job: Multiply) -> Value:
            form = job.products.formats.forward
            return whole(
                descended(self.path, as_word(self.path, weight, form), changes[job], form),
                form,
                self.path,
            )

        return self.pick((job, new(job)) for job in changes)

    def _draw(
        self, jobs: Sequence[Multiply], among: str, site: Callable[[Multiply], int], stage: int
    ) -> Value:
        stream = self.pick((job, self.path.stream(site(job), False)) for job in jobs)
        return self.path.draw(stream, self._index(jobs, among), stage)

    def _index(self, jobs: Sequence[Multiply], among: str) -> Value:
        keys = {job: self._key(job, among) for job in jobs}
        first = self.given(self.parent.pick((self._on[job], own) for job, (own, _) in keys.items()))

        def offset(job: Multiply) -> Value:
            axes, steps = job.products.across, keys[job][1]
            ends = [(axis.length - 1) * step for axis, step in zip(axes, steps, strict=True)]
            like = Value("", sum(min(x, 0) for x in ends), sum(max(x, 0) for x in ends), 0)
            if like.low == like.high:
                return like
            name = f"{among}_offset{[*self._on].index(job)}"
            return self.own(name, like, None, f"={along_lanes(axes, steps)}")

        return self.path.sum([first, self.pick((job, offset(job)) for job in jobs)])

    def _port(self, value: Value) -> Value:
        name, stage = f"given{len(self.module.connections)}", self.parent.stage(value)
        found = self.own(name, value, None, self.parent.whole(value))
        return self.path.timed(found, stage, is_control=value.width == 1)


def along_lanes(axes: Sequence[Axis], steps: Sequence[int]) -> str:
    """A number for each `lane`, with these steps along its axes."""
    terms, inner = [], 1
    for axis, step in zip(reversed(axes), reversed(steps), strict=True):
        terms += [f"lane / {inner} % {axis.length} * {step}"] * bool(step)
        inner *= axis.length
    return " + ".join(terms) or "0"


def whole(value: Value, form: Format | None = None, path: Pipeline | None = None) -> Value:
    """As a count of its last bits, or of its format's."""
    if form and path and value.fraction != form.fraction:
        value = path.within(value, *value.range(form.fraction), form.fraction, "aligned")
    return replace(value, fraction=0)


def as_word(path: Pipeline, count: Value, form: Format, terms: int = 1) -> Value:
    """A whole number that is known to be a sum of so many words of this format."""
    low, high = max(form.low * terms, count.low), min(form.high * terms, count.high)
    return replace(path.within(count, low, high, 0, "word"), fraction=form.fraction)


def _factors(
    board: Board, job: Multiply, path: Pipeline, signals: Mapping[Store, Value]
) -> tuple[Value, Value]:
    """With their ranges and points. Only a signal has its net."""
    weight = word_on("", job.products.formats.forward)
    gradient = board.ports(job.gradient.store).columns[0] if job.gradient else weight
    if job.wave is Wave.BACKWARD:
        return weight, gradient
    return gradient, path.sum([signals[access.store] for access in job.signals])


def _as_product(path: Pipeline, product: Value, a: Value, b: Value) -> Value:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return replace(
        path.within(product, min(corners), max(corners), 0, "exact"),
        fraction=a.fraction + b.fraction,
    )
