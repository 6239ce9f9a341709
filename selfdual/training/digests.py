"""SHA-256 digests of a run. They are saved with it, so none may ever be worked out differently."""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from selfdual.elements.serialising import rule_data
from selfdual.graph.serialising import graph_data, group_data, rules_of
from selfdual.rules.losses import Evaluator
from selfdual.training.plan import TrainingPlan
from selfdual.wiring.construction import Construction

# Each goes by the words for its differing.
PRUNING, LOSS, STARTING_WEIGHTS = "other pruning", "another loss", "other starting weights"
OPTIMISER = "another optimiser or regulariser"
NETWORK, LAYERS = "another network", "other layers"  # unrolled, and as a layer graph


def digests_of(plan: TrainingPlan, earlier: Collection[str] = ()) -> dict[str, str]:
    """Of all that a resumed run must share, beside its recipe. It had the `earlier` ones."""
    netlist = plan.netlist
    if NETWORK in earlier or not (LAYERS in earlier or netlist.structure.is_large):
        rules = rules_of(netlist.groups)
        groups = [group_data(group, rules) for group in netlist.groups]
        found = {
            NETWORK: digest(list(map(rule_data, rules)), groups, netlist.source),
            PRUNING: digest(plan.chip.circuit.backward_inlet >= 0),
        }
    else:
        data, indexes = graph_data(netlist.structure.graph)
        found = {LAYERS: digest([data], indexes)}
    updating = plan.recipe.optimiser.model_dump(include={"rule", "regulariser"})
    if OPTIMISER in earlier or any(updating.values()):
        found[OPTIMISER] = digest([updating])
    if isinstance(own := plan.recipe.construction, Construction):
        found["another construction"] = digest([own.data(netlist) | {"meaning": ""}])
    return found | {
        "other frozen parameters": digest(sorted(netlist.frozen)),
        "other data": digest(plan.inputs, plan.targets),
        LOSS: loss_digest(plan.scorer.evaluator),
        STARTING_WEIGHTS: digest(netlist.flat_parameters()),
    }


def loss_digest(evaluator: Evaluator) -> str:
    return digest([rule_data(loss.rule) for loss in evaluator.values()])


def checksum(arrays: Mapping[str, Any]) -> str:
    """Of all the other arrays in a run's file, so that no edit goes unnoticed."""
    names = sorted(arrays.keys() - {"checksum"})
    layout = [(name, arrays[name].dtype.str, arrays[name].shape) for name in names]
    return digest(layout, *(arrays[name] for name in names))


def digest(*parts: Any) -> str:
    """Of lists and arrays."""
    found = hashlib.sha256()
    for part in parts:
        text = isinstance(part, list)
        found.update(json.dumps(part).encode() if text else np.ascontiguousarray(part).data)
    return found.hexdigest()
