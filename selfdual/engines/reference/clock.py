"""SimPy's clock, stepped tick by tick."""

from collections.abc import Callable, Iterator
from typing import Any

import simpy


class Clock:
    """All that waits for the same tick shares one timeout, which saves most of SimPy's work."""

    def __init__(self, deliver: Callable[[list[Any]], None]) -> None:
        self.env, self.tick, self._deliver = simpy.Environment(), 0, deliver
        self._timeouts: dict[int, simpy.Timeout] = {}

    def after(self, ticks: int) -> simpy.Timeout:
        """The event that many ticks from now. Its value lists the signals that arrive then."""
        if (timeout := self._timeouts.get(self.tick + ticks)) is None:
            timeout = self._timeouts[self.tick + ticks] = self.env.timeout(ticks, [])
            timeout.callbacks.append(self._ring)
        return timeout

    def ticks(self) -> Iterator[int]:
        """Run until nothing is left to happen, and yield each tick once it is over."""
        peek, step = self.env.peek, self.env.step
        while (tick := peek()) != simpy.core.Infinity:
            self.tick = int(tick)
            while peek() == tick:
                step()
            yield self.tick

    def _ring(self, timeout: Any) -> None:
        del self._timeouts[self.tick]
        self._deliver(timeout.value)
