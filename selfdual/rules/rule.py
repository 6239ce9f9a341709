"""An element's rule: its value and its partial derivatives, traced from short Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

import numpy as np

from selfdual.errors import InputError, listing, unknown
from selfdual.rules.expression import (
    Expression,
    Op,
    constant,
    derivative,
    hold,
    nodes,
    operand,
    operands_of,
    substitute,
)
from selfdual.rules.program import Program
from selfdual.signatures import parameters_of

type Interval = tuple[float, float]
type Function = Callable[..., Any]

DEFAULT_DOMAIN = (-3.0, 3.0)
TRACES = 100  # of a user's rule, so that even a rare random choice shows


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """What one kind of element computes. Call it on signals, or on arrays for its value."""

    name: str
    operands: tuple[str, ...]
    value: Expression
    partials: tuple[Expression, ...]
    approximate: bool = False  # the partials are knowingly not the value's derivatives
    domain: Mapping[str, Interval] = field(default_factory=dict)  # where the checker looks

    @classmethod
    def derived(cls, name: str, operands: tuple[str, ...], value: Expression) -> Rule:
        partials = tuple(derivative(value, each) for each in operands)
        return cls(name, operands, value, partials, any(n.op is Op.HOLD for n in nodes(value)))

    def __repr__(self) -> str:
        return f"<element {self.name}({', '.join(self.operands)})>"

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self.operands):
            takes = f"{len(self.operands)} operand(s) ({listing(self.operands)})"
            raise InputError(f"'{self.name}' takes {takes}, not {len(arguments)}.")
        if any(isinstance(argument, Expression) for argument in arguments):
            return substitute(self.surrogate, dict(zip(self.operands, arguments, strict=True)))
        for argument in arguments:
            if hasattr(argument, "apply_rule"):  # the signals of a network being described
                return argument.apply_rule(self, *arguments)
        arrays = np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in arguments))
        return self.program(*arrays)[0] + np.zeros_like(arrays[0])

    @cached_property
    def program(self) -> Program:
        return Program.of(self.operands, self.value)

    @cached_property
    def is_product(self) -> bool:
        """Whether this is a plain multiplier, whose partials are its operands."""
        if len(self.operands) != 2 or self.value.op is not Op.MULTIPLY:
            return False
        factors = [argument.leaf for argument in self.value.arguments]
        partials = [partial.leaf for partial in reversed(self.partials)]
        return set(factors) == set(self.operands) and partials == list(self.operands)

    @property
    def is_written(self) -> bool:
        """Whether its partials are anything but its value's plain derivatives."""
        derived = Rule.derived(self.name, self.operands, self.value)
        return self.approximate or _steps(self.partials) != _steps(derived.partials)

    @cached_property
    def derivatives(self) -> tuple[Rule, ...]:
        """Each partial as a rule of its own, over just the operands that it depends on."""
        rules = []
        for name, partial in zip(self.operands, self.partials, strict=True):
            used = tuple(each for each in self.operands if each in operands_of(partial))
            rules.append(Rule.derived(f"d {self.name}/d {name}", used, partial))
        return tuple(rules)

    @cached_property
    def surrogate(self) -> Expression:
        """An expression with this rule's value, whose derivatives are this rule's partials."""
        if not self.approximate:
            return self.value
        moves = (operand(name) - hold(operand(name)) for name in self.operands)
        pairs = zip(self.partials, moves, strict=True)
        return sum((hold(partial) * move for partial, move in pairs), start=hold(self.value))


@overload
def element(function: Function, /, **options: Any) -> Rule: ...
@overload
def element(**options: Any) -> Callable[[Function], Rule]: ...
def element(function: Function | None = None, /, **options: Any) -> Any:
    """Make an element from a function of its operands; use it as a decorator.

    Options:
        partials: a function of the same operands that returns the partial derivative by each.
            Without it they are derived.
        approximate: the partials are knowingly inexact, as in a straight-through estimator.
        domain: `(low, high)`, or a dictionary of those by operand, where the checker looks.
        name: by default the function's.
    """
    if function is None:
        return lambda function: element(function, **options)
    rule = trace_rule(function, **options)
    if any(node.op in (Op.TOTAL, Op.LARGEST) for node in nodes(rule.value, *rule.partials)):
        raise InputError(f"'{rule.name}' sums over signals, which only a loss can. Use an adder.")
    return rule


def trace_rule(
    function: Function,
    partials: Function | None = None,
    approximate: bool = False,
    domain: Interval | Mapping[str, Interval] = DEFAULT_DOMAIN,
    name: str | None = None,
) -> Rule:
    """Trace a function whose parameters without defaults are the operands."""
    name = name or function.__name__.strip("<>_")
    operands = operands_named(function)
    if not operands:
        raise InputError(f"'{name}' has no operand. For a constant, use a frozen parameter.")
    rule = Rule.derived(name, operands, *_counted(name, traced(name, function, operands), 1))
    written = (
        _counted(name, traced(name, partials, operands), len(operands))
        if partials
        else rule.partials
    )
    domains = domain if isinstance(domain, Mapping) else dict.fromkeys(operands, domain)
    for stranger in domains.keys() - set(operands):
        raise unknown(f"operand of '{name}'", stranger, operands)
    return Rule(name, operands, rule.value, written, approximate or rule.approximate, domains)


def operands_named(function: Function) -> tuple[str, ...]:
    """Its parameters that have no default."""
    return tuple(x.name for x in parameters_of(function).values() if x.default is x.empty)


def _counted(name: str, results: tuple[Expression, ...], count: int) -> tuple[Expression, ...]:
    if len(results) != count:
        raise InputError(f"A function of '{name}' returns {len(results)} values, not {count}.")
    return results


def traced(name: str, function: Function, operands: tuple[str, ...]) -> tuple[Expression, ...]:
    # Whatever a rule draws while it is traced would be built into the chip as a constant.
    first = _trace_once(name, function, operands)
    if not str(getattr(function, "__module__", "")).startswith("selfdual."):
        again = (_trace_once(name, function, operands) for _ in range(TRACES))
        if any(_steps(each) != _steps(first) for each in again):
            raise InputError(
                f"The rule of '{name}' differs from call to call, as if it drew a random number. "
                "A rule is traced once, so that draw would be frozen. Feed the number in as an "
                "operand, or use the hardware file's noise."
            )
    return first


def _steps(results: tuple[Expression, ...]) -> list[Any]:
    return [(node.op, repr(node.leaf)) for node in nodes(*results)]


def _trace_once(name: str, function: Function, operands: tuple[str, ...]) -> tuple[Expression, ...]:
    try:
        returned = function(*map(operand, operands))
        return tuple(map(constant, returned if isinstance(returned, tuple | list) else [returned]))
    except InputError as error:
        raise InputError(f"The rule of '{name}' cannot be traced. {error}") from None
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"The rule of '{name}' cannot be traced: {error}. Write it with arithmetic and "
            "selfdual's functions (sd.exp, sd.tanh, sd.where, sd.floor, ...), not math or NumPy."
        ) from None
