"""`check`: backward rules and whole circuits against finite differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from selfdual.api.networks import Network, load, wire
from selfdual.api.run import Run
from selfdual.api.samples import random_sample
from selfdual.api.simulation import simulate
from selfdual.elements.catalogue import ELEMENTS
from selfdual.engines.chip import check_seed
from selfdual.errors import InputError
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats, unflatten
from selfdual.hardware.settings import Hardware
from selfdual.netlist.differences import DIRECTIONS, Differences
from selfdual.netlist.feedback import described
from selfdual.netlist.netlist import Netlist
from selfdual.rules.checker import TOLERANCE, Finding, check_rule
from selfdual.rules.evaluators import Shapes
from selfdual.rules.loss_checker import check_loss
from selfdual.rules.losses import Loss
from selfdual.rules.rule import Rule
from selfdual.rules.update_rules import OptimiserRule, Regulariser
from selfdual.training.losses import LossSource, chosen_terms
from selfdual.training.trained import converted
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import PLAIN, ConstructionSource

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ALL_SORTS = "3-3-2"  # a network with synapses, adders, branch points and converters


@dataclass(frozen=True, repr=False)
class Check(Printable):
    """True if it passed, so a test can say `assert sd.check(my_element)`."""

    findings: Sequence[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self) -> dict[str, Any]:
        findings = [each._asdict() | {"passed": each.passed} for each in self.findings]
        for each in findings:
            del each["slopes"]
        return {"passed": self.passed, "tolerance": TOLERANCE, "checks": findings}

    def blocks(self) -> list[Block]:
        rows = [(x.subject, x.error, x.verdict, x.checked or None) for x in self.findings]
        details = [each.fault for each in self.findings if each.error > TOLERANCE]
        verdict = "Passed" if self.passed else "FAILED"
        closing = (
            f"{verdict}. Errors are relative to finite differences; the limit is {TOLERANCE:g}."
        )
        return [Table(("checked", "error", "verdict", "range"), rows), *details, closing]

    def plot(
        self, path: FilePath | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        """The value and both slopes of each rule that failed, or else of the first few."""
        from selfdual.views.slopes import draw

        if not (drawn := [each for each in self.findings if each.slopes]):
            raise InputError("Only a rule's or a loss's slopes can be drawn, and none was checked.")
        return Drawing(path, figsize, ax).of(draw, [x for x in drawn if not x.passed] or drawn)


def check(
    subject: Network | Circuit | Loss | Construction | None = None,
    *,
    loss: LossSource = None,
    construction: ConstructionSource | None = None,
    engine: str = "auto",
    seed: int = 0,
) -> Check:
    """Check an element's rule, a loss, a construction or a network; by default every element.

    It works in float64. An approximate rule has its deviation reported, and fails only if it points
    uphill. A `loss` is checked too, on the network's outputs or else on four signals.
    """
    check_seed(seed)
    if isinstance(subject, OptimiserRule | Regulariser):
        raise InputError(f"'{subject.name}' updates weights, and has no gradient to check.")
    if isinstance(subject, Construction):
        subject, construction = ALL_SORTS, subject
    if isinstance(subject, Loss):
        subject, loss = None, subject
    if isinstance(subject, Rule) or (loss and subject is None):
        rules = [check_rule(subject, seed)] if subject else []
        return Check(rules + _of_losses(loss, {"y": (4,)}, seed))
    if isinstance(subject, Circuit):
        circuits, netlists = [subject], [described(subject.netlist)]
    else:
        sources = ("adder", "branch") if subject is None else (subject,)
        circuits, netlists = [], [load(source, seed=seed) for source in sources]
    parts = ELEMENTS.values() if subject is None else (g.part for g in netlists[0].groups)
    findings = [check_rule(part, seed) for part in dict.fromkeys(parts) if isinstance(part, Rule)]
    findings += _of_losses(loss, netlists[0].outputs, seed)
    for netlist in netlists:
        trial, names = None, [construction] if construction else PLAIN
        for circuit in circuits or (wire(netlist, name, prune=False) for name in names):
            trial = trial or Trial(circuit, seed)
            error = trial.error(trial.run(circuit, Hardware(), engine))
            findings.append(
                Finding(
                    f"{netlist.name}, {circuit.construction}",
                    error,
                    circuit.construction.approximate,
                    trial.method,
                )
            )
    return Check(findings)


def _of_losses(source: LossSource, shapes: Shapes, seed: int) -> list[Finding]:
    terms = {loss: name for name, loss in chosen_terms(source, [*shapes])}
    return [
        check_loss(loss, shapes if loss.function else {name: shapes[name]}, seed)
        for loss, name in terms.items()
    ]


class Trial:
    """One random sample and target, with the gradient that any circuit should give for them."""

    def __init__(self, circuit: Circuit, seed: int) -> None:
        netlist, self.seed = described(circuit.netlist), seed
        self.sample, differentiated = random_sample(netlist, seed), circuit.differentiated
        point = np.concatenate([self.sample, netlist.flat_parameters()])
        variables = _flat(netlist, dict.fromkeys(differentiated, 1.0)) != 0
        with np.errstate(all="ignore"):
            self.differences = Differences(netlist, point, variables, seed)
        outputs = self.differences.outputs
        drawn = np.random.default_rng([seed, 2]).uniform(-1, 1, len(outputs))
        self.targets = {n: unflatten(drawn, netlist.outputs)[n] for n in circuit.losses}
        self.backward = outputs - drawn
        for name, own in unflatten(self.backward, netlist.outputs).items():
            own *= name in self.targets

    @property
    def method(self) -> str:
        if self.differences.is_complete:
            return "by each input and parameter"
        return f"along {DIRECTIONS} random directions"

    def run(self, circuit: Circuit, hardware: Hardware, engine: str) -> Run:
        chip = hardware.without_turnaround()
        # The sample is the chip's own signals, which a trained network must not scale again.
        circuit = replace(circuit, netlist=converted(circuit.netlist, Netlist))
        inputs = unflatten(self.sample, circuit.netlist.inputs)
        return simulate(
            circuit, inputs, target=self.targets, hardware=chip, engine=engine, seed=self.seed
        )

    def error(self, run: Run) -> float:
        with np.errstate(all="ignore"):
            return self.differences.error(flat_gradient(run), self.backward)


def flat_gradient(run: Run) -> Floats:
    return _flat(described(run.netlist), run.gradients)


def _flat(netlist: Netlist, tensors: dict[str, Any]) -> Floats:
    """One sample's tensors over the inputs and then the parameters, with 0 for those not given."""
    shapes = netlist.inputs | netlist.parameter_shapes
    return np.concatenate(
        [(np.zeros((1, *s)) + tensors.get(n, 0)).ravel() for n, s in shapes.items()]
    )
