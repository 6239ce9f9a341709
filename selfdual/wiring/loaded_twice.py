"""The twice-dual loaded circuit. Mirkes gives no procedure for it; this one is selfdual's own.

An element y = f(x) stores its derivatives dᵢ and its second derivatives hᵢⱼ. Four chains with
the network's shape then run in turn, where v is the derivative of some function by the gradient:

    forward       y = f(x)
    dual          gᵢ = g·dᵢ                        starts from 1, ends in the gradient
    tangent       t = Σᵢ dᵢ·tᵢ                     starts from v
    second dual   sⱼ = s·dⱼ + g·Σᵢ hᵢⱼ·tᵢ          ends in the Hessian times v

One control signal releases the derivatives to the dual chain, and a second one releases them,
with the second derivatives, to the other two.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result, Role
from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Quantity
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.replay import counterparts
from selfdual.rules.expression import constant
from selfdual.rules.rule import Rule
from selfdual.wiring import parts
from selfdual.wiring.builder import STROBE, CircuitBuilder, evaluator_kind
from selfdual.wiring.circuit import UNCONNECTED, Circuit, ElementArray
from selfdual.wiring.constructions.loaded import loaded as construction
from selfdual.wiring.like_elements import LikeElements, numbered

DUAL, EVALUATE, TANGENT, SECOND_DUAL = 1, 2, 4, 5  # waves; even ones run forward
AGAIN = " again"


def build(scalar: Netlist, gradient: Netlist, variables: Collection[str]) -> Circuit:
    """`scalar` has F as its one output; `gradient` is the function that the circuit computes."""
    chains = _Chains(scalar, gradient, variables)
    for like in chains.builder.sorter:
        (chains.place_branch if like.part is Basic.branch else chains.place_loaded)(like)
    circuit, moved = chains.builder.finish(), counterparts(scalar, gradient)
    arrays = tuple(replace(array, origin=moved[array.origin]) for array in circuit.arrays)
    # Its links are not those of the gradient network, which it only agrees with.
    none = np.full(len(gradient.source), UNCONNECTED, np.int32)
    wiring, pairs = (
        (circuit.source, none, none, none >= 0),
        (circuit.forward_inlet, circuit.backward_inlet),
    )
    return Circuit(gradient, circuit.construction, arrays, *wiring, pairs=pairs)


class _Chains:
    def __init__(self, scalar: Netlist, gradient: Netlist, variables: Collection[str]) -> None:
        self.netlist = scalar
        self.builder = builder = CircuitBuilder(
            scalar, construction, np.ones(len(scalar.source), bool), SECOND_DUAL
        )
        self.dual = np.empty(len(scalar.source), np.int32)  # the signal on each link
        self.tangent = np.empty(len(scalar.place), np.int32)  # the signal of each element
        output = np.array([scalar.output_elements.start], np.int32)
        link = scalar.first_link[output]

        one = Result("dF/dF", Operation.ONE, (), Quantity.GRADIENT, returns=True)
        turning = Firing("turn", DUAL, (Port("F", Role.TAP),), ("evaluate",), (one, STROBE))
        turn = builder.place(
            ElementKind("turn", (turning,), Duty.EVALUATOR, outside=True), output, link
        )
        self.dual[link] = turn.signal(one.name)
        nothing = Result(
            "value", Operation.FORMULA, (), Quantity.GRADIENT, Rule.derived("0", (), constant(0))
        )
        zero = ElementKind(
            "zero", (Firing("send", 0, (), (), (nothing,)),), Duty.EVALUATOR, outside=True
        )
        self.tangent[:] = zeros = builder.place(zero, output).signal(nothing.name)

        spans = [own for g, own in scalar.spans() if g.rank == 0 and g.name in variables]
        terminals = np.concatenate([np.arange(own.start, own.stop) for own in spans])
        readers = builder.sorter.reader[terminals]

        def gradients() -> Any:
            return np.where(readers >= 0, self.dual[readers], zeros)

        kind = evaluator_kind(gradient, False, EVALUATE, STROBE)
        evaluator = builder.place(kind, output, link, gradients)
        builder.backward[link] = evaluator.signals.start
        self.tangent[terminals] = evaluator.signals.start + 1 + np.arange(len(terminals))
        self.controls = turn.signal(STROBE.name), evaluator.signal(STROBE.name)

    def place_branch(self, like: LikeElements) -> None:
        builder, members = self.builder, like.members
        forward, adding = like.traced.forward, like.traced.backward
        parts.place_element(builder, like, forward)
        dual = builder.place(
            ElementKind("adder", (adding,), Duty.DUAL, ".dual"), members, self._duals(like)
        )
        self.dual[like.links[:, 0]] = dual.signal("dF/dx")
        kind = ElementKind("branch", (replace(forward, wave=TANGENT),), Duty.TANGENT, ".tangent")
        tangent = builder.place(kind, members, self._tangents(like.links))
        self.tangent[members] = tangent.signal(like.output)
        kind = ElementKind(
            "adder", (replace(adding, wave=SECOND_DUAL),), Duty.SECOND_DUAL, ".second_dual"
        )
        parts.send_back(builder, like, builder.place(kind, members, like.readers), {0: "dF/dx"})

    def place_loaded(self, like: LikeElements) -> None:
        firsts = [parts.derivative(like, i) for i in like.wanted]
        seconds = _second_derivatives(like)
        every = list({each.name: each for each in (*firsts, *seconds.values())}.values())
        forward = like.traced.forward
        delays = forward.delays + tuple(x for x in like.traced.backward.delays if x == "derive")
        firings = (
            replace(forward, delays=delays, results=(*forward.results, *_kept(every))),
            _release(firsts, like.spare("control"), DUAL),
            _release(every, f"control{AGAIN}", TANGENT, AGAIN),
        )
        controls = tuple(np.broadcast_to(each, len(like.members)) for each in self.controls)
        loaded = parts.place_element(self.builder, like, *firings, more=controls)
        names = [each.name for each in firsts]
        self._place_dual(like, loaded, names)
        self._place_tangent(like, loaded, names)
        self._place_second_dual(like, loaded, names, {ij: h.name for ij, h in seconds.items()})

    def _place_dual(self, like: LikeElements, loaded: ElementArray, firsts: list[str]) -> None:
        ports = like.traced.backward.ports + parts.ports(firsts, Role.DERIVATIVE)
        results = tuple(_gradient(like, *each) for each in enumerate(firsts))
        kind = ElementKind(
            "dual", (Firing("backward", DUAL, ports, ("multiply",), results),), Duty.DUAL, ".dual"
        )
        array = self.builder.place(kind, like.members, self._duals(like), loaded.signals_of(firsts))
        self.dual[like.links] = array.signals_of(result.name for result in results)

    def _place_tangent(self, like: LikeElements, loaded: ElementArray, firsts: list[str]) -> None:
        tangents = numbered("t", len(firsts))
        ports = parts.ports(tangents, Role.FORWARD) + parts.ports(firsts, Role.DERIVATIVE)
        results = _sum_of_products("tangent", list(zip(tangents, firsts, strict=True)))
        delays = ("multiply", "add")[: len(firsts)]
        kind = ElementKind(
            "tangent",
            (Firing("tangent", TANGENT, ports, delays, tuple(results)),),
            Duty.TANGENT,
            ".tangent",
        )
        derivatives = loaded.signals_of(name + AGAIN for name in firsts)
        array = self.builder.place(kind, like.members, self._tangents(like.links), derivatives)
        self.tangent[like.members] = array.signal("tangent")

    def _place_second_dual(
        self,
        like: LikeElements,
        loaded: ElementArray,
        firsts: list[str],
        seconds: dict[tuple[int, int], str],
    ) -> None:
        tapped = sorted({i for i, _ in seconds})
        derivatives = list(dict.fromkeys([*firsts, *seconds.values()]))
        taps = ["g"] * bool(seconds) + [f"t{i + 1}" for i in tapped]
        ports = (
            Port("s", Role.BACKWARD),
            *parts.ports(derivatives, Role.DERIVATIVE),
            *parts.ports(taps, Role.TAP),
        )
        results = []
        for j, operand in enumerate(like.operands):
            pairs = [("s", firsts[j])]
            if bends := [(f"t{i + 1}", seconds[i, j]) for i in tapped if (i, j) in seconds]:
                results += _sum_of_products(f"bend {j}", bends)
                pairs.append(("g", f"bend {j}"))
            *terms, total = _sum_of_products(f"dF/d{operand}", pairs)
            results += *terms, total._replace(returns=True)
        # The bends are ready long before s arrives.
        delays = ("multiply", "add") if seconds else ("multiply",)
        firing = Firing("backward", SECOND_DUAL, ports, delays, tuple(results))
        wires: list[Any] = [like.readers, loaded.signals_of(name + AGAIN for name in derivatives)]
        if seconds:
            wires += self._duals(like), self._tangents(like.links[:, tapped])
        array = self.builder.place(
            ElementKind("second dual", (firing,), Duty.SECOND_DUAL, ".second_dual"),
            like.members,
            *wires,
        )
        parts.send_back(
            self.builder, like, array, {j: f"dF/d{x}" for j, x in enumerate(like.operands)}
        )

    def _duals(self, like: LikeElements) -> Any:
        return partial(self.dual.take, like.readers)

    def _tangents(self, links: Indices) -> Any:
        return partial(self.tangent.take, self.netlist.source[links])


def _second_derivatives(like: LikeElements) -> dict[tuple[int, int], Result]:
    """Those that are not always 0. Exact ones are symmetric, so hᵢⱼ and hⱼᵢ are one result."""
    if not isinstance(rule := like.part, Rule):
        return {}
    found: dict[tuple[int, int], Result] = {}
    for i, first in enumerate(rule.derivatives):
        for name, second in zip(first.operands, first.derivatives, strict=True):
            j, label = rule.operands.index(name), f"d2{like.output}/d{rule.operands[i]} d{name}"
            if (j, i) in found and not rule.approximate:
                found[i, j] = found[j, i]
            elif second.value.equals(1):
                found[i, j] = Result(label, Operation.ONE)
            elif not second.value.equals(0):
                found[i, j] = parts.result_of(second, label)
    return found


def _sum_of_products(name: str, pairs: list[tuple[str, str]]) -> list[Result]:
    names = [f"{name} term {i}" for i in range(len(pairs))] if len(pairs) > 1 else [name]
    results = [
        Result(n, Operation.PRODUCT, pair, Quantity.GRADIENT)
        for n, pair in zip(names, pairs, strict=True)
    ]
    return results + [Result(name, Operation.SUM, tuple(names), Quantity.GRADIENT)] * (
        len(pairs) > 1
    )


def _kept(partials: Iterable[Result]) -> list[Result]:
    """The derivatives that must be computed and stored. The others are operands, or 1."""
    return [
        p._replace(name=f"kept {p.name}", kept_as=p.name)
        for p in partials
        if p.operation is Operation.FORMULA
    ]


def _release(partials: list[Result], control: str, wave: int, mark: str = "") -> Firing:
    """On a control signal, let the derivatives go, under their names with `mark` added."""
    one, results = Result(f"one{mark}", Operation.ONE), []
    for slope in partials:
        stored = {Operation.FORMULA: f"kept {slope.name}", Operation.ONE: one.name}.get(
            slope.operation
        )
        results.append(
            Result(slope.name + mark, Operation.PASS, (stored or slope.operands[0], control))
        )
    if any(slope.operation is Operation.ONE for slope in partials):
        results.insert(0, one)
    return Firing("release", wave, (Port(control, Role.CONTROL),), (), tuple(results))


def _gradient(like: LikeElements, operand: int, partial: str) -> Result:
    """The backward signal for one operand: the output's times the register `partial`."""
    name, factors = f"dF/d{like.operands[operand]}", (like.traced.backward.ports[0].name, partial)
    return Result(name, Operation.PRODUCT, factors, Quantity.GRADIENT, returns=True)
