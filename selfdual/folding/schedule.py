"""When each pass starts. None ever waits for a handshake: it is timed to find its words there."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from selfdual.folding.loops import Visits
from selfdual.folding.passes import Access, Drain, Multiply, Pass, Plan, Store, Sum, Use

SUMMING_TICKS = 3  # from a word's arrival until its cell's new sum is written
WORTH_PACING = 256  # places


class Ticks(NamedTuple):
    """From the first tick of a sample."""

    forward: int
    whole: int


def schedule(plan: Plan, lead: int) -> Ticks:
    """Sets each pass's start and pace, and each store's ring. Nothing starts before `lead`."""
    return _Scheduler(plan, lead).ticks


class _Scheduler:
    def __init__(self, plan: Plan, lead: int) -> None:
        self._writer: dict[Store, tuple[Pass, Access]] = {}
        self._readers = defaultdict[Store, list[tuple[Pass, Access]]](list)
        wishes, self._turn = _wishes(plan), lead
        for each in plan.passes:
            if isinstance(each, Drain):
                each.start = each.after.start + each.delay
            else:
                self._start(each, lead, wishes[each])
            self._turn = self._turn if each.is_backward else max(self._turn, each.end)
            self._writer |= {access.store: (each, access) for access in each.writes}
            for access in each.reads:
                self._readers[access.store].append((each, access))
        for store, readers in self._readers.items():
            if store.use is Use.PASSING:
                _size_ring(store, self._writer[store], readers)
        ends = (
            x.end + SUMMING_TICKS * any(a.store.use is Use.SUMMING for a in x.writes)
            for x in plan.passes
        )
        self.ticks = Ticks(self._turn, max(ends))

    def _start(self, own: Pass, lead: int, wish: int) -> None:
        """A pass that keeps pace with its neighbours leaves little to store between them."""
        own.start = self._earliest(own, lead)
        writers = [self._writer[x.store][0] for x in own.reads if self._passes(x.store)]
        given = max((writer.loops.ticks for writer in writers), default=0)
        is_summing = isinstance(own, Sum) and own.terms > 1  # which adds in every tick
        if isinstance(own, Multiply) or is_summing or own.loops.inner:
            return
        fast, start, end = own.loops, own.start, own.end
        for ticks, must_keep_up in ((max(wish, given), wish <= given), (given, True)):
            own.loops = fast._replace(rest=max(ticks // fast.places - 1, 0))
            own.start = self._earliest(own, lead) if own.loops.rest else start
            if own.end <= end + own.loops.rest or not must_keep_up:
                return
        own.loops, own.start = fast, start

    def _passes(self, store: Store) -> bool:
        return store.use is Use.PASSING

    def _earliest(self, own: Pass, lead: int) -> int:
        ticks = [lead, *(other.start + other.loops.ticks + gap for other, gap in own.waits)]
        for access in own.reads:
            store = access.store
            ticks += (
                x.start + x.loops.ticks + a.stage - access.stage for x, a in self._readers[store]
            )
            if store in self._writer and store.use is not Use.LASTING:
                ticks.append(self._ready(own, access) + 1 - access.stage)
        if own.is_backward:  # so no bus is wanted both ways, and no parameter changes too soon
            ticks += (self._turn - access.stage for access in own.writes)
        return max(ticks)

    def _ready(self, own: Pass, access: Access) -> int:
        """The last tick at which a reader's first place would find a cell not yet written."""
        writer, writing = self._writer[store := access.store]
        if store.use is not Use.PASSING:
            last = writer.start + writer.loops.ticks - 1 + writing.stage
            return last + SUMMING_TICKS * (store.use is Use.SUMMING)
        written, (cells, ticks, _) = _timed(writer, writing), access.address.visits(own.loops)
        ready = np.full(store.size, -1)
        ready[written.cells] = written.ticks + written.lasting
        return int((ready[cells] - ticks).max(initial=-1))


def _wishes(plan: Plan) -> dict[Pass, int]:
    """The most places among a pass and those that it feeds directly, and so on."""
    found, wanted = dict[Pass, int](), dict[Store, int]()
    for each in reversed(plan.passes):
        is_paced = not isinstance(each, Multiply | Drain) and each.loops.places >= WORTH_PACING
        later = (wanted.get(access.store, 0) for access in each.writes)
        found[each] = max([each.loops.places, *later]) * is_paced
        wanted |= {x.store: found[each] for x in each.reads if x.store.use is Use.PASSING}
    return found


def _timed(own: Pass, access: Access) -> Visits:
    visits = access.address.visits(own.loops)
    return visits._replace(ticks=visits.ticks + own.start + access.stage)


def _size_ring(
    store: Store, writer: tuple[Pass, Access], readers: list[tuple[Pass, Access]]
) -> None:
    """The cells that are in use at once lie within so many of each other."""
    cells, ticks, lasting = _timed(*writer)
    turn = np.full(store.size, -1)
    turn[cells] = np.arange(len(cells))
    highest, lowest = np.maximum.accumulate(cells), np.minimum.accumulate(cells[::-1])[::-1]
    reach, is_overwritten, following = 0, False, np.append(ticks[1:], np.iinfo(np.int64).max)
    for read in (_timed(*reader) for reader in readers):
        real = turn[read.cells] >= 0
        store.has_gaps |= not real.all()
        wanted, until = read.cells[real], read.ticks[real] + read.lasting - lasting
        newest = np.searchsorted(ticks, until, "right") - 1
        spread = np.maximum(highest[newest] - wanted, wanted - lowest[turn[wanted]])
        reach = max(reach, int(spread.max(initial=0)))
        is_overwritten |= bool((following[turn[wanted]] < until).any())
    # A lone register can be read in the very tick in which it is written again.
    ring = 1 << reach.bit_length() if is_overwritten else 1
    store.ring = ring if ring < store.size else 0
