"""A user's own parts that give a run a wrong gradient."""

from collections.abc import Iterator

import numpy as np

from selfdual.engines.chip import Chip
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Job
from selfdual.graph.arrays import Floats
from selfdual.netlist.faults import faulty_rules
from selfdual.rules.checker import TOLERANCE, Finding
from selfdual.rules.evaluators import FlatEvaluator
from selfdual.rules.loss_checker import check_loss, wrong_on
from selfdual.rules.losses import LOSSES
from selfdual.training.defaults import length
from selfdual.training.order import spread
from selfdual.training.plan import TrainingPlan
from selfdual.wiring.wired import Wiring

ROWS = 8


def faulty_formulas(plan: TrainingPlan) -> list[Finding]:
    """Rules and losses whose partials are not their value's."""
    return [*faulty_rules(plan.netlist), *_faulty_losses(plan)]


def _faulty_losses(plan: TrainingPlan) -> Iterator[Finding]:
    shapes, rows = plan.netlist.outputs, spread(plan.rows.training, ROWS)
    for loss, name in {loss: name for name, loss in plan.scorer.evaluator.items()}.items():
        if loss.function:
            (inputs, targets), (start, _) = plan.words(rows), plan.loaded["starting weights"]
            outputs = plan.forward(start, inputs, targets)
            yield from wrong_on(FlatEvaluator(loss, shapes), outputs, plan.targets[rows])
        elif loss.rule.is_written and not loss.is_among([*LOSSES.values()]):
            found = check_loss(loss, {name: shapes[name]}, 0)
            if not found.passed and np.isfinite(found.error):
                yield found


def is_miswired(plan: TrainingPlan) -> bool:
    """Whether a user's construction fails to give the true gradient, and does not say so."""
    wiring, rows = plan.wiring, spread(plan.rows.training, ROWS)
    if wiring.exact is wiring or wiring.construction.approximate:
        return False

    def gradient(of: Wiring) -> Floats:
        data = of.netlist.flat_parameters(), plan.inputs[rows], plan.targets[rows]
        job = Job(Chip(of), *data, plan.scorer.evaluator)
        return np.asarray(engine_named(plan.engine).run(job).parameter_gradients, float)

    own, true = gradient(wiring), gradient(wiring.exact)
    return length(own - true) > TOLERANCE * length(true)
