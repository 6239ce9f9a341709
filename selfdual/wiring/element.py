"""What a construction is shown of an element, and how it says what to build for it.

It is asked once for each sort of element. An adder's terms are one operand here, and a branch
point's readers return one gradient. So it adds the same for each of them, and a network of any size
can be counted from a few elements.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from selfdual.elements.serialising import rule_data, rule_from
from selfdual.errors import InputError, listing, unknown
from selfdual.graph.nodes import Basic, Part
from selfdual.rules.expression import Op
from selfdual.rules.rule import Function, Rule, element

DELAYS = ("multiply", "add", "branch", "convert", "derive")
MOST_CALLS = 1000  # for one element, so that a loop without end is told

type Call = list[Any]  # a method, its step's number, its wires' numbers, and its other arguments


class Sort(NamedTuple):
    """All that a construction can tell elements apart by."""

    kind: str
    name: str
    slopes: tuple[tuple[str, str], ...]
    wanted: tuple[str, ...]

    @classmethod
    def of(cls, part: Part, wanted: Collection[int]) -> Self:
        if not isinstance(part, Rule):
            return cls(part.name, part.name, (("x", "constant"),), ("x",))
        kind = "synapse" if part.name == "synapse" else "multiplier"
        slopes = tuple(zip(part.operands, map(_form_of, part.derivatives), strict=True))
        names = tuple(part.operands[i] for i in wanted)
        return cls(kind if part.is_product else "converter", part.name, slopes, names)


def _form_of(slope: Rule) -> str:
    if slope.value.op is Op.OPERAND:
        return "operand"
    return "formula" if slope.operands else "constant"


@dataclass(frozen=True, eq=False, repr=False)
class Wire:
    """A value that arrives, or that a step makes."""

    how: str
    step: Step | None = None
    reads: tuple[Wire, ...] = ()
    operand: str = ""  # that it is, or is the slope by
    rule: Rule | None = None
    is_gradient: bool = False
    is_plural: bool = False  # whether there is one for each term, or for each reader

    def __repr__(self) -> str:
        return f"<{self.how} {self.operand}".rstrip() + ">"


@dataclass(eq=False, repr=False)
class Step:
    """One firing. Whatever it uses that is made elsewhere comes to it on a link."""

    element: Element
    name: str
    kind: str
    delays: tuple[str, ...]
    made: list[Wire] = field(default_factory=list)
    is_late: bool = False  # whether it belongs to the backward wave

    def slope(self, operand: str) -> Wire:
        """The output's partial derivative by an operand."""
        self.element.check_operand(operand)
        return self._make("slope", (), [operand], operand=operand)

    def product(self, a: Wire, b: Wire) -> Wire:
        self.element.check_wires((a, b))
        return self._make("product", (b, a) if b.is_gradient > a.is_gradient else (a, b))

    def sum(self, *terms: Wire) -> Wire:
        """In a branch point, `sum(element.gradient)` is over all readers."""
        if not terms:
            raise InputError("A sum needs a term.")
        return self._make("sum", terms)

    def apply(self, rule: Rule | Function, *operands: Wire) -> Wire:
        """Any element's rule, or a function that is traced as one."""
        rule = rule if isinstance(rule, Rule) else element(rule)
        if len(operands) != len(rule.operands):
            raise InputError(f"'{rule.name}' takes {listing(rule.operands)}.")
        return self._make("apply", operands, [rule_data(rule)], rule=rule)

    def copy(self, wire: Wire) -> Wire:
        return self._make("copy", (wire,))

    def release(self, wire: Wire) -> Wire:
        """A copy that leaves on the evaluator's control signal."""
        return self._make("release", (wire, self.element.control))

    def _make(
        self, how: str, reads: tuple[Wire, ...], told: Sequence[Any] = (), **own: Any
    ) -> Wire:
        whole = self.element
        whole.check_wires(reads)
        if whole.kind == "adder" and any(each.how == "operand" for each in reads):
            raise InputError("An adder's terms cannot be tapped, only its output.")
        is_plural = any(each.is_plural for each in reads) and how != "sum"
        is_plural |= how == "slope" and whole.kind == "adder"
        is_gradient = any(each.is_gradient for each in reads)
        wire = Wire(how, self, reads, is_gradient=is_gradient, is_plural=is_plural, **own)
        whole.note(how, self, reads[:1] if how == "release" else reads, *told)
        whole.wires.append(wire)
        self.made.append(wire)
        return wire


class Element:
    """One element of the network, for which a construction builds the backward path.

    Attributes:
        kind: "synapse", "multiplier", "adder", "branch" or "converter".
        name: its rule's, such as "tanh".
        wanted: the operands that get a gradient. What serves only others is left out.
        slopes: for each operand, whether the slope by it is a "constant", another "operand" or a
            "formula".
        operands, output, gradient, control: the wires that can be read. The last is the
            evaluator's signal that the backward wave has begun.
    """

    def __init__(self, sort: Sort) -> None:
        self.kind, self.name, slopes, self.wanted = sort
        self.slopes = dict(slopes)
        self.operands = {name: Wire("operand", operand=name) for name in self.slopes}
        self.output, self.control = Wire("output"), Wire("control")
        self.gradient = Wire("gradient", is_gradient=True, is_plural=self.kind == Basic.branch.name)
        self.wires = [self.output, self.control, self.gradient, *self.operands.values()]
        self.steps = [Step(self, "", "", ()), Step(self, "", "", (), is_late=True)]
        self.returned: dict[str, Wire] = {}
        self.usual: str | None = None  # where its own backward work is done, if it is
        self.calls: list[Call] = []

    def forward(self, *delays: str) -> Step:
        """The element's own forward work, which these delays make longer."""
        return self._longer("forward", self.steps[0], delays)

    def backward(self, *delays: str) -> Step:
        """A second firing of the element itself. It stores what that needs of the first."""
        return self._longer("backward", self.steps[1], delays)

    def add(self, name: str, *delays: str, kind: str = "") -> Step:
        """A further element, called ELEMENT.name, and counted under `kind` or else its name."""
        if not all(isinstance(each, str) and each.strip() for each in (name, kind or name)):
            raise InputError(f"{name!r} cannot name an element. Give it a word.")
        if any(step.name == name for step in self.steps):
            raise InputError(f"Two added elements are named '{name}'.")
        self.note("add", None, (), name, kind, *delays)
        self.steps.append(Step(self, name, kind or name, _checked(delays)))
        return self.steps[-1]

    def send_back(self, operand: str, gradient: Wire) -> None:
        self.check_operand(operand)
        self.check_wires([gradient])
        if operand in self.returned:
            raise InputError(f"Two gradients go back on the link '{operand}'. Sum them.")
        self.note("send_back", None, [gradient], operand)
        self.returned[operand] = gradient

    def work_back(self, apart: bool = False) -> None:
        """The whole backward path, as the element's generator has it: in the element itself, or
        `apart` in a dual that taps the operands."""
        self.note("work_back", None, (), bool(apart))
        self.usual = "apart" if apart else "within"

    def check_operand(self, name: str) -> None:
        if name not in self.slopes:
            raise unknown("operand", str(name), self.slopes)

    def check_wires(self, wires: Sequence[Any]) -> None:
        for each in wires:
            if not isinstance(each, Wire) or each not in self.wires:
                raise InputError(f"{each!r} is no wire of this element.")

    def note(self, method: str, step: Step | None, wires: Sequence[Wire], *others: Any) -> None:
        if len(self.calls) == MOST_CALLS:
            raise InputError(f"One element takes at most {MOST_CALLS:,} calls.")
        number = self.steps.index(step) if step else None
        self.calls.append([method, number, [*map(self.wires.index, wires)], *others])

    def replay(self, calls: Sequence[Call]) -> None:
        """What another's `calls` say, with all the checks."""
        for method, number, numbers, *others in calls:
            wires = [self.wires[each] for each in numbers]
            if method == "add":
                self.add(others[0], *others[2:], kind=others[1])
            elif method in ("forward", "backward", "send_back", "work_back"):
                getattr(self, method)(*others, *wires)
            elif method in ("slope", "product", "sum", "apply", "copy", "release"):
                others = [rule_from(*others)] if method == "apply" else others
                getattr(self.steps[number], method)(*others, *wires)
            else:
                raise unknown("step", method, ())

    def finish(self, name: str) -> None:
        """Drops what no wanted gradient needs, and checks the rest. `name` is for messages."""
        if self.usual:
            if len(self.calls) > 1:
                raise InputError("`work_back` is the whole backward path, so add nothing to it.")
            return
        self.returned = {x: self._sent_back(x, f"{name}.{x}") for x in self.wanted}
        needed = set(self.returned.values())
        for wire in reversed(self.wires):
            needed.update(wire.reads * (wire in needed))
        for step in self.steps:
            step.made = [wire for wire in step.made if wire in needed]
        for step in self.steps[2:]:
            step.is_late = any(self._is_late(each) for each in self.read_by(step))
        for step in self.steps:
            self._check_order(step, name)
            if self.gradient in self.read_by(step) and step is not self.listener:
                raise InputError(
                    f"One link brings the gradient of '{name}', and '{name}.{step.name}' is its "
                    "second reader. Let the first pass it on, with `copy`."
                )

    @property
    def is_controlled(self) -> bool:
        return any(self.control in self.read_by(step) for step in self.steps)

    @property
    def listener(self) -> Step | None:
        """The step to which the gradient comes back, if it is not a dual that `work_back` adds."""
        reading = (step for step in self.steps if self.gradient in self.read_by(step))
        return self.steps[1] if self.usual == "within" else next(reading, None)

    def read_by(self, step: Step) -> Iterator[Wire]:
        """All that comes to a step from elsewhere."""
        return (each for wire in step.made for each in wire.reads if each.step is not step)

    def _longer(self, method: str, step: Step, delays: Sequence[str]) -> Step:
        step.delays += _checked(delays)
        self.note(method, None, (), *delays)
        return step

    def _is_late(self, wire: Wire) -> bool:
        return wire.step.is_late if wire.step else wire in (self.gradient, self.control)

    def _sent_back(self, operand: str, link: str) -> Wire:
        if not (wire := self.returned.get(operand)):
            raise InputError(f"No gradient goes back on the link '{link}'. Use `send_back`.")
        if not wire.is_gradient:
            raise InputError(f"What goes back on the link '{link}' is not made from the gradient.")
        if not wire.step:
            raise InputError(f"No step makes what goes back on the link '{link}'. Use `copy`.")
        if wire.is_plural and self.kind != "adder":
            raise InputError(f"All readers' gradients go back on the link '{link}'. Use `sum`.")
        return wire

    def _check_order(self, step: Step, name: str) -> None:
        """An element fires once in each wave, and in the order in which they were added."""
        number, own = self.steps.index(step), f"{name}.{step.name}".rstrip(".")
        for wire in self.read_by(step):
            if not number and (wire.step or self._is_late(wire)):
                raise InputError(f"The forward step of '{own}' would wait for its own {wire.how}.")
            maker = wire.step
            if maker and self.steps.index(maker) > number and (number > 1 or maker.is_late):
                raise InputError(
                    f"'{own}' reads the {wire.how} of '{name}.{maker.name}', which fires after it."
                )
        if number == 1 and step.made and not any(map(self._is_late, self.read_by(step))):
            raise InputError(f"The backward step of '{own}' waits for no backward signal.")


def _checked(delays: Sequence[str]) -> tuple[str, ...]:
    for stranger in (each for each in delays if each not in DELAYS):
        raise unknown("delay", str(stranger), DELAYS)
    return tuple(delays)
