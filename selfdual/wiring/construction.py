"""A construction: a way to add the backward path to any network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, overload

from selfdual.elements.catalogue import feedback_synapse, returning_operands
from selfdual.errors import InputError, in_users_code
from selfdual.graph.feedback import Layer, Paths, layers_of
from selfdual.graph.nodes import TERMINALS, Basic, Group, Part
from selfdual.netlist.feedback import described, with_feedback
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule
from selfdual.wiring.element import Call, Element, Sort

type Wirer = Callable[[Element], None]
type Feedback = Callable[[Layer], Layer | Sequence[Layer] | None]

MOST_OPERANDS_KEPT = 8  # of an element that a saved construction can wire however it is pruned


@dataclass(frozen=True, eq=False, repr=False)
class Construction:
    """Made by `construction`."""

    name: str
    wire: Wirer
    two_way: bool = False
    embedded: bool = False
    approximate: bool = False
    feedback: Feedback | None = None
    meaning: str = ""  # a line for reports
    evaluator_first: bool = False  # in the elements' numbers, by which saved chips have their flaws

    def __repr__(self) -> str:
        return f"<construction {self.name}>"

    def __str__(self) -> str:
        return self.name

    def element(self, sort: Sort, name: str) -> Element:
        """What it builds for this sort. `name` is that of one such element, for messages."""
        if sort not in self._elements:
            with in_users_code(f"The construction '{self.name}' cannot wire '{name}'."):
                self.wire(element := Element(sort))
                element.finish(name)
            self._elements[sort] = element
        return self._elements[sort]

    def listens(self, group: Group, pruned: bool) -> bool:
        """Whether a group's elements take their gradients themselves, however they are `pruned`."""
        if group.is_feedback or group.part is feedback_synapse:
            return False
        if group.part in TERMINALS:
            return True
        sorts = _sorts(group.part) if pruned else [_whole(group.part)]
        elements = (self.element(sort, group.name) for sort in sorts)
        return all(each.listener is each.steps[1] for each in elements)

    def prepared(self, netlist: Netlist) -> Netlist:
        """The network with this construction's feedback weights, if it has any."""
        for part, name in _parts(plain := described(netlist)).items():
            self.element(_whole(part), name)  # while names are known
        return with_feedback(netlist, self._paths(plain))

    def data(self, netlist: Netlist) -> dict[str, Any]:
        """All that it does with this network."""
        parts = {Basic.adder: "adder", Basic.branch: "branch"} | _parts(plain := described(netlist))
        calls = {
            _key(sort): self.element(sort, name).calls
            for part, name in parts.items()
            for sort in _sorts(part)
        }
        flags = {
            flag: getattr(self, flag) for flag in ("two_way", "embedded", "approximate", "meaning")
        }
        return {"name": self.name, "calls": calls, "paths": self._paths(plain)} | flags

    @cached_property
    def _elements(self) -> dict[Sort, Element]:
        return {}

    def _paths(self, netlist: Netlist) -> Paths:
        if not self.feedback:
            return {}
        found, layers = {}, layers_of(netlist.structure.graph, netlist.trainable)
        for layer in (each for each in layers if each.is_inner):
            with in_users_code(f"The construction '{self.name}' cannot feed '{layer.name}'."):
                chosen = self.feedback(layer) or ()
                sources = [chosen] if isinstance(chosen, Layer) else list(chosen)
                if not all(each is layer or each in layer.later for each in sources):
                    raise InputError("Feedback comes from the layer itself, or from a later one.")
            found[layer.key] = [each.key for each in sources]
        return {key: sources for key, sources in found.items() if sources}


@overload
def construction(wire: Wirer, /, **options: Any) -> Construction: ...
@overload
def construction(**options: Any) -> Callable[[Wirer], Construction]: ...
def construction(wire: Wirer | None = None, /, **options: Any) -> Any:
    """Make a construction from a function that wires one `Element`; use it as a decorator.

    Options:
        two_way: a gradient returns over its signal's own link, wherever the same two elements
            serve both waves.
        embedded: the evaluator is an element of the circuit.
        approximate: the gradient is knowingly not the true one.
        feedback: a function of a layer of trainable weights. It returns that layer, later ones or
            None. Their gradients reach the layer's inputs through fixed random weights, and its
            own weights return none.
        name: by default the function's.
    """
    if wire is None:
        return lambda wire: construction(wire, **options)
    name = options.pop("name", None) or wire.__name__.strip("<>_").replace("_", "-")
    with in_users_code(f"The construction '{name}' cannot be made."):
        meaning = " ".join((wire.__doc__ or "").partition("\n\n")[0].split())
        made = Construction(str(name), wire, meaning=meaning, **options)
    return replace(made, approximate=True) if made.feedback else made


def construction_from(data: Mapping[str, Any]) -> Construction:
    """From `Construction.data`. It runs none of its author's code."""
    kept = _Kept(data["calls"], data["paths"])
    flags = (bool(data[flag]) for flag in ("two_way", "embedded", "approximate"))
    two_way, embedded, approximate = flags
    return Construction(
        str(data["name"]),
        kept,
        two_way,
        embedded,
        approximate,
        _KeptPaths(kept),
        str(data["meaning"]),
    )


@dataclass(frozen=True)
class _Kept:
    calls: Mapping[str, list[Call]]
    paths: Paths

    def __call__(self, element: Element) -> None:
        sort = Sort(element.kind, element.name, tuple(element.slopes.items()), element.wanted)
        if _key(sort) not in self.calls:
            raise InputError("It was saved with other elements. Give the construction again.")
        element.replay(self.calls[_key(sort)])


@dataclass(frozen=True)
class _KeptPaths:
    kept: _Kept

    def __call__(self, layer: Layer) -> list[Layer]:
        return [x for x in (layer, *layer.later) if x.key in self.kept.paths.get(layer.key, ())]


def _key(sort: Sort) -> str:
    slopes = ", ".join(map(": ".join, sort.slopes))
    return f"{sort.kind} {sort.name}({slopes}) to {', '.join(sort.wanted)}"


def _whole(part: Part) -> Sort:
    returns = returning_operands(part) if isinstance(part, Rule) else ()
    return Sort.of(part, [i for i, each in enumerate(returns) if each])


def _sorts(part: Part) -> Iterator[Sort]:
    """With each choice of wanted operands."""
    whole = _whole(part)
    count = len(whole.wanted)
    for size in range(1 if count <= MOST_OPERANDS_KEPT else count, count + 1):
        yield from (whole._replace(wanted=each) for each in combinations(whole.wanted, size))


def _parts(netlist: Netlist) -> dict[Part, str]:
    """Each with the name of its first group."""
    found: dict[Part, str] = {}
    for group in netlist.structure.groups:
        if group.part not in TERMINALS:
            found.setdefault(group.part, group.name)
    return found
