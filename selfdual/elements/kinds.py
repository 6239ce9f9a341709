"""How an element of a circuit behaves, as data that the engines and exporters all read.

An element has named *registers*: one for each port and one for each result. It has one or more
*firings*. A firing waits for its ports, works for some ticks and makes results, which go out on
the links that read them. A register that a later firing uses is thereby *stored*.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import Any, NamedTuple

from selfdual.hardware.fixed import Quantity
from selfdual.rules.program import Program
from selfdual.rules.rule import Rule


class Role(StrEnum):
    """What a link is for."""

    FORWARD = "forward"
    BACKWARD = "backward"
    DERIVATIVE = "derivative"
    CONTROL = "control"
    TAP = "tap"
    FAN_OUT = "fan-out"  # takes a backward signal to one operand's multiplier
    TARGET = "target"

    @property
    def carries_gradient(self) -> bool:
        return self in (Role.BACKWARD, Role.FAN_OUT)


class Operation(Enum):
    """How a result is made."""

    PASS = auto()  # its first operand; with a second, 0 if that one is 0
    SUM = auto()
    PRODUCT = auto()
    FORMULA = auto()
    ONE = auto()
    EVALUATE = auto()  # the loss's derivative by the output of the same number
    INPUT = auto()
    PARAMETER = auto()
    TARGET = auto()


class Duty(Enum):
    """What an element of a circuit is there for."""

    DESCRIBED = auto()  # it is one of the network's own
    DERIVATIVE = auto()  # this and the next three are added for a described element
    DUAL = auto()
    TANGENT = auto()
    SECOND_DUAL = auto()
    TERMINAL = auto()  # sends an input or a parameter, or takes its gradient
    TARGET = auto()
    EVALUATOR = auto()  # one alone serves the whole circuit, and goes by its kind's name


class Port(NamedTuple):
    name: str
    role: Role
    answers: str = ""  # the result that leaves on the same link, if that is two-way


class Result(NamedTuple):
    name: str
    operation: Operation
    operands: tuple[str, ...] = ()
    quantity: Quantity = Quantity.SIGNAL  # a PASS keeps its operand's instead
    rule: Rule | None = None  # of a FORMULA
    returns: bool = False  # whether it is a gradient on its way back
    kept_as: str = ""  # the name under which it leaves, if it is made only to be stored

    @property
    def program(self) -> Program | None:
        return self.rule.program if self.rule else None

    @property
    def is_computed(self) -> bool:
        return self.operation in (Operation.SUM, Operation.PRODUCT, Operation.FORMULA)


@dataclass(frozen=True, eq=False)
class Firing:
    name: str
    wave: int  # even waves run from the inputs to the outputs, odd ones back
    ports: tuple[Port, ...]
    delays: tuple[str, ...]  # names in the hardware's [delay] table, which add up
    results: tuple[Result, ...]

    @cached_property
    def needs_sample(self) -> bool:
        """Whether it works once for each sample even if parameters are all that it waits for."""
        return any(
            r.operation in (Operation.INPUT, Operation.TARGET, Operation.EVALUATE)
            for r in self.results
        )


class Traced(NamedTuple):
    """An element's generator, with what it does as data."""

    definition: Callable[..., Any]
    rule: Rule | None
    forward: Firing
    backward: Firing
    returned: dict[int, str]  # the result that goes back to each wanted operand, by its number
    made: list[str]  # the result of each operation in turn, also if it was pruned


@dataclass(frozen=True, eq=False)
class ElementKind:
    name: str
    firings: tuple[Firing, ...]
    duty: Duty = Duty.DESCRIBED
    suffix: str = ""  # follows the described element's name
    outside: bool = False  # beyond the network's boundary, so not counted and free of faults
    traced: Traced | None = None  # if these firings are its generator's, with nothing added

    @cached_property
    def takes_targets(self) -> bool:
        return any(port.role is Role.TARGET for port in self.ports)

    @cached_property
    def ports(self) -> tuple[Port, ...]:
        return tuple(port for firing in self.firings for port in firing.ports)

    @cached_property
    def columns(self) -> dict[Role, list[int]]:
        """The numbers of the ports, by role."""
        roles = dict.fromkeys(port.role for port in self.ports)
        return {r: [i for i, port in enumerate(self.ports) if port.role is r] for r in roles}

    @cached_property
    def results(self) -> tuple[Result, ...]:
        return tuple(result for firing in self.firings for result in firing.results)

    @cached_property
    def registers(self) -> dict[str, int]:
        """The number of each register: the ports, then the results."""
        names = [port.name for port in self.ports] + [result.name for result in self.results]
        return {name: i for i, name in enumerate(names)}

    @cached_property
    def results_by_register(self) -> dict[int, Result]:
        return dict(enumerate(self.results, len(self.ports)))

    @cached_property
    def operands(self) -> list[str]:
        return [port.name for port in self.firings[0].ports]

    @cached_property
    def made(self) -> list[int | None]:
        """The register that each of its generator's operations fills; None if that is pruned."""
        return list(map(self.registers.get, self.traced.made if self.traced else ()))

    @cached_property
    def passes(self) -> list[list[tuple[int, int]]]:
        """For each firing, the results that only pass a register on, with that register."""
        number, passing = self.registers, Operation.PASS
        return [
            [
                (number[r.name], number[r.operands[0]])
                for r in firing.results
                if r.operation is passing
            ]
            for firing in self.firings
        ]

    @cached_property
    def last_uses(self) -> list[dict[int, int]]:
        """For each register that may have to hold its value, the last firing that needs it.

        Entry n is for a run in which only the first n firings happen; the last is for all.
        """
        found: list[dict[int, int]] = [{}]
        for number, firing in enumerate(self.firings):
            own = {result.name for result in firing.results}
            read = [name for result in firing.results for name in result.operands]
            names = [port.name for port in firing.ports] + read
            found.append(found[-1] | {self.registers[n]: number for n in names if n not in own})
        return found
