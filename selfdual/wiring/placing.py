"""Like elements placed as their construction says: steps become firings, and wires links."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result, Role
from selfdual.graph.names import Namespace
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Quantity
from selfdual.wiring import parts
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import ElementArray
from selfdual.wiring.element import Element, Step, Wire
from selfdual.wiring.like_elements import LikeElements

OPERATIONS = {
    "product": Operation.PRODUCT,
    "sum": Operation.SUM,
    "apply": Operation.FORMULA,
    "copy": Operation.PASS,
    "release": Operation.PASS,
}


def place(builder: CircuitBuilder, like: LikeElements, element: Element | None) -> None:
    """`element` is None if no gradient comes to them."""
    traced = like.traced
    if like.is_feedback:
        builder.forward[like.members] = 0  # only a sample's stand-in outputs read it
        builder.silent[like.links] = True
        if like.wanted:
            _place_apart(builder, like, "feedback", "", Role.FORWARD)
    elif not element:
        parts.place_element(builder, like, traced.forward)
    elif element.usual == "within":
        firings = traced.forward, traced.backward
        array = parts.place_element(builder, like, *firings, more=(like.readers,))
        parts.send_back(builder, like, array, traced.returned)
    elif element.usual:
        parts.place_element(builder, like, traced.forward)
        _place_apart(builder, like, "dual", ".dual", Role.TAP)
    else:
        _Steps(builder, like, element).place()
    if like.fed_back is not None:
        builder.silent[like.fed_back] = True
        builder.backward[like.fed_back] = builder.backward[like.links[:, :1]]


def _place_apart(
    builder: CircuitBuilder, like: LikeElements, name: str, suffix: str, role: Role
) -> None:
    """The generator's backward half. An adder's is a branch point, and the other way round."""
    firing = like.traced.backward
    read = {operand for result in firing.results for operand in result.operands}
    stored = [i for i, operand in enumerate(like.operands) if operand in read]
    ports = firing.ports + parts.ports((like.operands[i] for i in stored), role)
    name = {Basic.adder: "branch", Basic.branch: "adder"}.get(like.part, name)  # type: ignore[arg-type]
    kind = ElementKind(name, (replace(firing, ports=ports),), Duty.DUAL, suffix)
    array = builder.place(kind, like.members, like.readers, like.links[:, stored])
    parts.send_back(builder, like, array, like.traced.returned)
    builder.one_way[like.links] = True


@dataclass(eq=False)
class _Unit:
    """An element while its firings are written. A wire has a register for each of its values."""

    names: Namespace
    registers: dict[Wire, list[str]] = field(default_factory=dict)
    sources: list[Any] = field(default_factory=list)  # for `CircuitBuilder.place`
    ports: list[Port] = field(default_factory=list)  # of the present firing, as are the results
    results: list[Result] = field(default_factory=list)


class _Steps:
    def __init__(self, builder: CircuitBuilder, like: LikeElements, element: Element) -> None:
        self.builder, self.like, self.element = builder, like, element
        self._own = own = _Unit(Namespace((*like.operands, like.output), primed=True))
        own.registers = {wire: [name] for name, wire in element.operands.items()}
        own.registers[element.output] = [like.output]
        forward, backward, *added = element.steps
        self._added = [step for step in added if step.made]
        self._units = {forward: own, backward: own}
        self._units |= {step: _Unit(Namespace(primed=True)) for step in self._added}
        self._arrays: dict[_Unit, ElementArray] = {}
        self._exported = {
            wire
            for step, unit in self._units.items()
            for wire in element.read_by(step)
            if wire.step and self._units[wire.step] is not unit
        }
        self._released = {wire.reads[0] for wire in element.wires if wire.how == "release"}

    def place(self) -> None:
        builder, like, (forward, backward, *_) = self.builder, self.like, self.element.steps
        firings = [like.traced.forward]
        if forward.made or forward.delays:
            more = self._firing(forward)
            delays, results = firings[0].delays + more.delays, firings[0].results + more.results
            firings = [replace(firings[0], delays=delays, results=results)]
        # The backward step may read an added element, so the names of their results come first.
        early = {step: self._firing(step) for step in self._added if not step.is_late}
        firings += [self._firing(backward)] if backward.made else []
        own = parts.place_element(builder, like, *firings, more=tuple(self._own.sources))
        self._arrays[self._own] = own
        for step in self._added:
            firing, unit = early.get(step) or self._firing(step), self._units[step]
            duty = Duty.DUAL if step.is_late else Duty.DERIVATIVE
            kind = ElementKind(step.kind, (firing,), duty, f".{step.name}")
            self._arrays[unit] = builder.place(kind, like.members, *unit.sources)

        for operand, wire in self.element.returned.items():
            assert wire.step
            unit, links = self._units[wire.step], like.links[:, self._numbers(operand)]
            builder.backward[links] = self._arrays[unit].signals_of(self._leaving(operand, wire))
            builder.one_way[links] |= wire.step is not backward

    def _firing(self, step: Step) -> Firing:
        unit = self._units[step]
        unit.ports, unit.results = [], []
        for wire in step.made:
            (self._make_slope if wire.how == "slope" else self._make)(step, wire)
        for operand, wire in self.element.returned.items():
            if wire.step is step and not self._leaves_as_it_is(wire):
                names = self._leaving(operand, wire)
                for name, made in zip(names, unit.registers[wire], strict=True):
                    result = Result(name, Operation.SUM, (made,), Quantity.GRADIENT, returns=True)
                    unit.results.append(result)
        releases = {port.role for port in unit.ports} == {Role.CONTROL}
        name = "derive" if not step.is_late else "release" if releases else "backward"
        return Firing(name, int(step.is_late), tuple(unit.ports), step.delays, tuple(unit.results))

    def _make(self, step: Step, wire: Wire) -> None:
        unit, read = self._units[step], [self._read(step, each) for each in wire.reads]
        if wire.how == "sum":
            rows = [tuple(name for names in read for name in names)]
        else:
            count = max(map(len, read))
            rows = list(zip(*(names * (count // len(names)) for names in read), strict=True))
        operand = next((x for x, each in self.element.returned.items() if each is wire), "")
        if returns := bool(operand) and self._leaves_as_it_is(wire):
            names = self._leaving(operand, wire)
        elif wire.how == "release" and wire.reads[0].how == "slope":
            names = [unit.names.fresh(each.name) for each in self._slopes(wire.reads[0])]
        else:
            names = [unit.names.fresh(wire.rule.name if wire.rule else wire.how) for _ in rows]
        quantity = Quantity.GRADIENT if wire.is_gradient else Quantity.SIGNAL
        unit.registers[wire] = names
        unit.results += (
            Result(name, OPERATIONS[wire.how], operands, quantity, wire.rule, returns)
            for name, operands in zip(names, rows, strict=True)
        )

    def _make_slope(self, step: Step, wire: Wire) -> None:
        """One that is 1 or an operand needs no result of its own, unless it leaves on a link."""
        unit, slopes = self._units[step], self._slopes(wire)
        if wire not in self._exported and slopes[0].operation is not Operation.FORMULA:
            return
        read = tuple(self._read(step, self.element.operands[x])[0] for x in slopes[0].operands)
        if wire in self._released:
            slopes = [x._replace(name=f"kept {x.name}", kept_as=x.name) for x in slopes]
        slopes = [x._replace(name=unit.names.fresh(x.name), operands=read) for x in slopes]
        unit.registers[wire] = [each.name for each in slopes]
        unit.results += slopes

    def _read(self, step: Step, wire: Wire, called: str = "") -> list[str]:
        """Its registers in this step's element. What comes from elsewhere gets ports."""
        unit, like, builder = self._units[step], self.like, self.builder
        if wire in unit.registers:
            return unit.registers[wire]
        if wire.step and self._units[wire.step] is unit:
            first, *others = self._slopes(wire)
            if first.operands:
                return self._read(step, self.element.operands[first.operands[0]], first.name)
            unit.results.append(one := Result(unit.names.fresh("one"), Operation.ONE))
            unit.registers[wire] = [one.name] * (1 + len(others))
            return unit.registers[wire]

        source: Any
        if wire.step:
            maker = self._units[wire.step]
            role = Role.FAN_OUT if wire.is_gradient else Role.DERIVATIVE
            source = partial(self._signals, maker, maker.registers[wire])
            ports = parts.ports(
                maker.registers[wire.reads[0] if wire.how == "copy" else wire], role
            )
        elif wire.how == "operand":
            source = like.links[:, self._numbers(wire.operand)]
            ports = parts.ports([called or wire.operand], Role.TAP)
        elif wire.how == "output":
            source = partial(builder.forward.__getitem__, like.members)
            ports = (Port(like.output, Role.TAP),)
        elif wire.how == "control":
            source = partial(builder.controls, len(like.members))
            ports = (Port("control", Role.CONTROL),)
        else:
            source, ports = like.readers, like.traced.backward.ports
        named = [port._replace(name=unit.names.fresh(port.name)) for port in ports]
        unit.ports += named
        unit.sources.append(source)
        unit.registers[wire] = [port.name for port in named]
        return unit.registers[wire]

    def _signals(self, maker: _Unit, names: Sequence[str]) -> Any:
        return self._arrays[maker].signals_of(names)

    def _numbers(self, operand: str) -> list[int]:
        """An adder's one operand stands for all the terms that get a gradient."""
        like = self.like
        return [*like.wanted] if isinstance(like.part, Basic) else [like.operands.index(operand)]

    def _slopes(self, wire: Wire) -> list[Result]:
        return [parts.derivative(self.like, number) for number in self._numbers(wire.operand)]

    def _leaves_as_it_is(self, wire: Wire) -> bool:
        """Any other is first rounded to its link's format. An adder rounds nothing."""
        if self.like.part is Basic.adder:
            return True
        readers = (each for step in self._units for made in step.made for each in made.reads)
        uses = [*self.element.returned.values(), *readers].count(wire)
        return OPERATIONS[wire.how] is not Operation.PASS and uses == 1

    def _leaving(self, operand: str, wire: Wire) -> list[str]:
        names = [self.like.operands[i] for i in self._numbers(operand)]
        return [f"dF/d{name}" for name in (names if wire.is_plural else [operand])]
