"""A large circuit's critical path, followed back from its last arrival one element at a time."""

from typing import Any, NamedTuple

import numpy as np

from selfdual.counting.neighbours import Choice, Element, Neighbours
from selfdual.counting.survey import GROUPS, OWN
from selfdual.counting.transits import FORWARD
from selfdual.counting.waves import Waves
from selfdual.elements.kinds import Duty, Role
from selfdual.graph.nodes import SOURCES, Basic
from selfdual.rules.rule import Rule
from selfdual.timing.critical import MOST_HOPS_NAMED, CriticalPath, Hop, waited_for
from selfdual.timing.schedule import HELD


class Case(NamedTuple):
    """All that decides the way through an element, beside its part and its delays."""

    returning: tuple[bool, ...]
    sent: int
    before: tuple[int, ...]  # how long before that each source came; -1 if it decided nothing
    several: bool  # whether it has several like ports, whose names are then numbered


class Way(NamedTuple):
    """Back through what a construction makes of one element, to the source that it waited for."""

    hops: list[Hop]  # named by what follows the element's name, in ticks before the way's start
    source: int
    two_way: tuple[bool, bool]  # whether its first and its last link can be, as far as it decides


def critical_path(waves: Waves) -> CriticalPath:
    hops = _Walk(waves).hops[::-1]
    return CriticalPath(len(hops), hops[:MOST_HOPS_NAMED])


class _Walk:
    def __init__(self, waves: Waves) -> None:
        self.waves, self.survey, self.around = waves, waves.survey, Neighbours(waves)
        self._evaluators_travel = int(self.survey.delays["link"][GROUPS * waves.outputs[0] + OWN])
        self._ways: dict[Any, Way] = {}
        self.hops: list[Hop] = []
        self._one_way_name = ""  # of the latest hop, in case its reader does not answer on it
        step = self._last_arrival()
        while step:
            step = self._through(*step)

    def _last_arrival(self) -> tuple[Element, int] | None:
        """Each step gives the next: an element, and what it sent on the link just crossed."""
        terminals = [
            n for part in SOURCES for n, node in self.survey.live if node.group.part is part
        ]
        element, tick = self._latest(terminals, self.waves.gradient)
        if tick < 0:
            return self._through_evaluator()
        name = f"{self.around.name(element)}.gradient"
        two_way = self.waves.construction.two_way
        return self._to_reader(self.around.reader(element), name, Role.BACKWARD, tick, two_way)

    def _through(self, element: Element, sent: int) -> tuple[Element, int] | None:
        part, name = self.survey.groups[element.group].part, self.around.name(element)
        if part in SOURCES:
            return None
        if part is Basic.output:
            return self._through_evaluator()
        operands, gradient = self.around.ticks(element)
        returning = tuple(bool(each.returning) for each in operands)
        ticks = np.array([*(each.arrival for each in operands), gradient, self.waves.evaluated])
        after, now = (
            self.waves.transits.after(element.group, returning)[sent],
            self.hops[-1].arrival,
        )
        deciding = (ticks >= 0) & (after >= 0) & (ticks + after == now)
        before = tuple(np.where(deciding, after, -1).tolist())

        choice = None
        if part is Basic.adder:
            choice = self.around.sender(element, 0)
        elif part is Basic.branch and deciding[-2]:
            choice = self.around.reader(element)
        way = self._way(
            element.group, Case(returning, sent, before, bool(choice and choice.ports > 1))
        )
        *inner, last = (Hop(name + link, role, now + a, now + b) for link, role, a, b in way.hops)
        if sent != FORWARD and not way.two_way[0]:
            self.hops[-1] = self.hops[-1]._replace(link=self._one_way_name)
        self.hops += inner
        if way.source > len(operands):
            self.hops.append(last._replace(sent=last.arrival - self._evaluators_travel))
            return self._through_evaluator()
        backward = way.source == len(operands)
        if backward == (part is Basic.adder) or not choice:
            choice = (
                self.around.reader(element) if backward else self.around.sender(element, way.source)
            )
        link = last.link[:-1] + str(choice.port + 1) if choice.ports > 1 else last.link
        if backward:
            return self._to_reader(choice, link, last.role, last.arrival, way.two_way[1])
        return self._cross(choice.element, link, last.role, last.arrival), FORWARD

    def _through_evaluator(self) -> tuple[Element, int] | None:
        """Its first ports read the outputs, and any others their targets."""
        schedule, outputs = self.waves.evaluation, self.waves.outputs
        inlets = schedule.circuit.evaluator.array.inlets
        for inlet in waited_for(schedule, inlets):
            is_target, which = divmod(inlet - inlets.start, len(outputs))
            tick = int(schedule.arrival[schedule.circuit.source[inlet]])
            output, _ = self._latest([outputs[which]], self.waves.made)
            if is_target:
                name = f"evaluator.target of {self.around.name(output._replace(place=0))}"
                self._cross(output, name, Role.TARGET, tick)
                return None
            sender, name = self.around.sender(output, 0).element, self._forward_name(output, 0)
            return self._cross(sender, name, Role.FORWARD, tick), FORWARD
        return None

    def _to_reader(
        self, reader: Choice, name: str, role: str, tick: int, two_way: bool
    ) -> tuple[Element, int]:
        """A two-way link goes by its forward name."""
        self._one_way_name = name
        if two_way:
            name = self._forward_name(reader.element, reader.side)
        self._cross(reader.element, name, role, tick)
        if self.survey.groups[reader.element.group].part is Basic.output:
            self.hops[-1] = self.hops[-1]._replace(sent=tick - self._evaluators_travel)
        return reader.element, reader.side

    def _cross(self, sender: Element, name: str, role: str, tick: int) -> Element:
        travel = int(self.survey.delays["link"][sender.group])
        self.hops.append(Hop(name, str(role), tick - travel, tick))
        return sender

    def _forward_name(self, element: Element, side: int) -> str:
        part, name = self.survey.groups[element.group].part, self.around.name(element)
        if part is Basic.output:
            return f"evaluator.{name}"
        if isinstance(part, Rule):
            return f"{name}.{part.operands[side]}"
        port, ports = self.around.port_of_term(element) if part is Basic.adder else (0, 1)
        return f"{name}.x{port + 1 if ports > 1 else ''}"

    def _latest(self, nodes: list[int], ticks: Any) -> tuple[Element, int]:
        own = ticks[number := max(nodes, key=lambda n: ticks[n].max())]
        index = np.unravel_index(own.argmax(), own.shape)
        place = np.ravel_multi_index(index, self.survey.nodes[number].group.shape) if index else 0
        return Element(GROUPS * number + OWN, int(place)), int(own.max())

    def _way(self, group: int, case: Case) -> Way:
        if (key := (self.waves.transits.sort_of(group), case)) not in self._ways:
            self._ways[key] = self._find_way(group, case)
        return self._ways[key]

    def _find_way(self, group: int, case: Case) -> Way:
        returning, sent, before, several = case
        now = max(before)
        *ticks, control = (now - each if each >= 0 else HELD for each in before)
        gradient = len(returning)
        if several and self.survey.groups[group].part is Basic.adder:
            returning, ticks = (*returning, False), [ticks[0], HELD, ticks[1]]
        sample = self.waves.transits.specimen(group, returning, ticks, again=several)
        schedule, circuit, hops = sample.schedule(control), sample.circuit, []
        if sent == FORWARD:
            start = circuit.forward_inlet[sample.reader_links[0]]
        else:
            start = circuit.backward_inlet[sample.operand_links[sent]]
        answers = sent != FORWARD and bool(circuit.two_way[sample.operand_links[sent]])
        _, *inlets = waited_for(schedule, slice(start, start + 1))
        for inlet in inlets:
            (reader, port), signal = circuit.reader(inlet), circuit.source[inlet]
            link = f"{circuit.locate(reader)[0].kind.suffix}.{port.name}"
            times = (int(each[signal]) - now for each in (schedule.sent, schedule.arrival))
            hops.append(Hop(link, str(port.role), *times))
            array, row = circuit.locate(circuit.sender(signal)[0])
            if array.kind.duty is Duty.EVALUATOR:
                listens = bool(circuit.links_of(inlet) != inlet)
                return Way(hops, gradient + (port.role is Role.CONTROL), (answers, listens))
            if array.kind.duty is Duty.TERMINAL:
                return Way(hops, int(array.origin[row]), (answers, False))
        raise AssertionError("every timed signal comes from a source")
