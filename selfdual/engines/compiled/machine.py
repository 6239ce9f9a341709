"""A plan's memory and machine code."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Words
from selfdual.engines.compiled.callback import Callback
from selfdual.engines.compiled.module import SLACK, Module
from selfdual.engines.compiled.nests import Array
from selfdual.engines.compiled.plan import Plan
from selfdual.engines.compiled.processor import Effort, Processor, compiled
from selfdual.engines.job import Learned, Overflows
from selfdual.graph.arrays import size_of
from selfdual.hardware.draws import WORD, Purpose, salt, site, site_stream, stream

LINKS_PER_CALL = 2**25  # few enough that Ctrl-C is noticed at once
CACHE_LINE = 64


class Machine:
    def __init__(self, plan: Plan, processor: Processor, hurried: bool) -> None:
        self.plan, self.processor, self.hurried, self.hasty = plan, processor, hurried, not hurried
        self._wait = self._last_wait = 0  # in runs
        self.links = (plan.netlist.structure.links + 16) * plan.together
        beside = [plan.totals, *plan.state, *filter(None, [plan.salts])]
        for array in beside:
            array.size = plan.weights.size
        own = (array for array in plan.arrays.values() if array.is_ours and not array.per_sample)
        self.memory = {array.name: aligned(array.size, array.dtype) for array in own}
        self.memory[plan.weights.name][: len(plan.constants)] = plan.constants
        self._placed = {array: [*self._views(array)] for array in (plan.weights, *beside)}
        if plan.salts:
            self._fill(plan.salts, salt(np.arange(size_of(plan.netlist.parameter_shapes))))
        self._linked: dict[bool, Callable[[dict[str, Any]], Callable[..., None]]] = {}

    def run(
        self, learned: Learned, inputs: Words, targets: Words, rows: NDArray[Any], skipped: int = 0
    ) -> tuple[Words, Overflows]:
        """Returns each sample's records. `learned` is only read."""
        plan, dtype, count = self.plan, self.plan.task.chip.arithmetic.dtype, len(rows)
        given = {"inputs": inputs, "targets": targets}
        given = {name: np.ascontiguousarray(each, dtype) for name, each in given.items()}
        for name in (a.name for a in plan.arrays.values() if a.per_sample and not a.is_ours):
            own = rows if name == "rows" else self._numbers(name, count, learned.samples, skipped)
            given[name] = np.ascontiguousarray(own, np.int64)
        given["records"] = np.zeros((count + plan.together, plan.records.per_sample), dtype)
        while True:
            given["overflows"] = overflows = np.zeros(1 + len(plan.netlist.layers), np.int64)
            for array, flat in self._kept(learned):
                self._fill(array, flat)
            if self.hasty not in self._linked:
                self._linked[self.hasty] = self._link(Module(plan, self.hasty))
            asking = plan.outside and Callback(plan, self.memory.get("asked"), given)
            call = self._linked[self.hasty](given | {"evaluator": asking})
            for start, stop in pairwise(self._cuts(count)):
                if not overflows[0]:
                    self._attentively(partial(call, start, stop, count))
            if asking and asking.error:
                raise asking.error
            self._choose_code(overflows)
            if not overflows[0]:
                return given["records"][:count], overflows[1:]
            self.memory["totals"][:] = 0

    def _choose_code(self, overflows: Overflows) -> None:
        """Careful code cannot tell whether hasty code would have given up. So while anything
        overflows, haste is tried again after ever longer waits."""
        if overflows[0]:
            self._wait = self._last_wait = 4 * (self._last_wait + 1)
        else:
            self._wait = max(self._wait - 1, 0) * bool(overflows.any())
        self.hasty = not (self.hurried or self._wait)

    def save(self, learned: Learned) -> None:
        for array, flat in self._kept(learned) if self.plan.updates else ():
            self.copy(array, flat)

    def copy(self, array: Array, flat: Words) -> Words:
        """Fills `flat` with an array's word for each parameter."""
        for chosen, own, zeros in self._placed[array]:
            words = own.astype(np.int64) << zeros if zeros else own
            if isinstance(chosen, slice):
                flat[chosen].reshape(own.shape)[...] = words
            else:
                flat[chosen] = words
        return flat

    def _fill(self, array: Array, flat: Words) -> None:
        for chosen, own, zeros in self._placed[array]:
            words = flat[chosen].reshape(own.shape)
            own[...] = words >> zeros if zeros else words

    def _kept(self, learned: Learned) -> Iterator[tuple[Array, Words]]:
        yield self.plan.weights, learned.parameters
        yield from zip(self.plan.state, learned.state, strict=False)

    def _views(self, array: Array) -> Iterator[tuple[Any, Words, int]]:
        words = self.memory[array.name]
        size = 0 if array.is_uniform else words.itemsize
        for parameters, shape, first, steps, own in self.plan.placements:
            zeros = own if array is self.plan.weights and own is not None else array.zeros
            yield parameters, as_strided(words[first:], shape, [s * size for s in steps]), zeros

    def _link(self, module: Module) -> Callable[[dict[str, Any]], Callable[..., None]]:
        effort = Effort.ACROSS_NESTS if module.is_joined else Effort.WITHIN_NESTS
        effort = Effort.HURRIED if self.hurried else effort
        make = partial(compiled, module.text, len(module.arrays), self.processor, effort)
        function, names = self._attentively(make), module.arrays
        # These keep their arrays alive, which a call that was left behind still uses.
        kept = {name: x.ctypes for name, x in (self.memory | {"tables": module.tables()}).items()}
        return lambda given: partial(function, *(kept.get(n) or given[n].ctypes for n in names))

    def _numbers(self, name: str, count: int, first: int, skipped: int) -> Any:
        """Draws go by a sample's running number, or by its batch's if they are made once."""
        places = np.arange(count)
        starts = places - places % self.plan.task.batch
        if name == "begins_batch":
            return places == starts
        own = starts - skipped if name.startswith(("held", "update")) else places
        seed, name = self.plan.task.chip.seed, name.removeprefix("held_")
        if name == "number":
            return (first + own) & WORD
        if name == "update_rounding":
            return site_stream(site(seed, Purpose.UPDATE_ROUNDING), first + own)
        return stream(seed, Purpose[name.upper()], first + own)

    def _cuts(self, samples: int) -> list[int]:
        """Where the calls begin, and the last one ends. None splits samples that go together."""
        batch, together = self.plan.task.batch if self.plan.updates else samples, self.plan.together
        stride = together * (1 + LINKS_PER_CALL // self.links)
        return [*(at - at % batch % together for at in range(0, samples, stride)), samples]

    def _attentively[T](self, work: Callable[[], T]) -> T:
        """Work that may take a second gets a thread, which Ctrl-C can leave behind."""
        if self.links <= 4 * LINKS_PER_CALL:
            return work()
        done: Future[T] = Future()

        def run() -> None:
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return done.result()


def aligned(size: int, dtype: Any) -> Words:
    spare = np.zeros(size + SLACK, dtype)
    return spare[-spare.ctypes.data % CACHE_LINE // spare.itemsize :]
