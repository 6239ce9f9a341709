"""The commands that can be swept: how each is checked, and how its result becomes a row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, get_origin

import numpy as np

from selfdual.api.comparison import Cost, compare, constructions_for
from selfdual.api.networks import wire
from selfdual.api.training import train
from selfdual.engines.chip import Chip
from selfdual.engines.job import Lesson
from selfdual.errors import unknown
from selfdual.learning.coding import classes_of
from selfdual.learning.costs import Costs
from selfdual.learning.data import Data, Target, share_out
from selfdual.learning.divergence import DivergenceError
from selfdual.learning.evaluators import chosen_terms, weighted
from selfdual.learning.labels import Labels
from selfdual.learning.order import split
from selfdual.learning.planning import freezing
from selfdual.netlist.netlist import Netlist, size_of
from selfdual.netlist.recipe import Recipe
from selfdual.rules.updates import Optimiser
from selfdual.wiring.widths import wires

type Figures = dict[str, Any]

OK, DIVERGED, FAILED = "ok", "diverged", "failed"


@dataclass(frozen=True)
class Command:
    call: Callable[..., Any]  # its parameters are the plan's keys
    required: tuple[str, ...]
    unswept: tuple[str, ...]
    check: Callable[..., list[str]]  # takes what `call` does; gives the constructions to run
    measure: Callable[..., Figures]
    figures: tuple[str, ...]
    headline: tuple[str, ...]  # the figures that are printed; the first that exists is plotted


def _check_compare(
    construction: str | None, order: int = 1, prune: bool = False, **_: Any
) -> list[str]:
    return constructions_for(construction or (), order, prune)


def _compare(construction: str, **arguments: Any) -> Figures:
    comparison = compare(constructions=construction, **arguments)
    verdict = {} if comparison.passed else {"status": FAILED, "message": comparison.notes[0]}
    return vars(comparison[construction]) | verdict


def _check_train(network: Netlist, data: Data, construction: str | None, **given: Any) -> list[str]:
    """Those of train's checks that need no simulation."""
    updating = {"name": given.get("optimiser", "sgd")} | _among(given, Optimiser.model_fields)
    stand_ins: dict[str, Any] = {
        "epochs": 1,
        "batch": 1,
        "test_share": 0,
        "shuffle": True,
        "losses": (),
    }
    stand_ins |= {
        "hardware": {},
        "construction": "",
        "seed": 0,
        "split_seed": 0,
        "coding": {"outputs": {}},
    }
    settings = _among(given, Recipe.model_fields) | {"optimiser": updating}
    recipe = Recipe.parse(stand_ins | settings, "")
    split(np.zeros(len(data.inputs), np.intp), recipe.test_share, 0)
    if any(isinstance(given.get(name), dict) for name in ("l1", "l2")):
        _ = Lesson(Chip(wire(network)), {}, recipe.optimiser).updates  # looks up their names
    freezing(network, listed(given.get("freeze", ())))
    for stranger in set(listed(given.get("auxiliary", ()))) - network.outputs.keys():
        raise unknown("output", stranger, network.outputs)
    if terms := chosen_terms(given.get("loss"), list(network.outputs)):
        weighted(terms, given.get("loss_weights"))
    if len(network.outputs) == 1 and not network.recipe:
        for name, target in share_out(data.targets, network, list(network.outputs)).items():
            classes_of(target, size_of(network.outputs), name, any_two=True)
    usual = network.recipe.construction if network.recipe else "self-dual"
    return constructions_for(construction or usual)


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _among(given: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if given.get(name) is not None}


def _train(data: Data, **arguments: Any) -> Figures:
    try:
        training = train(data=(data.inputs, _arrays(data.targets)), **arguments, progress=False)
    except DivergenceError as error:
        return {"status": DIVERGED, "message": str(error)}
    recipe, layers = training.recipe, training.diagnosis.values()
    circuit = wire(training.network, recipe.construction, arguments.get("prune", False))
    return training.to_json() | {
        "wires": wires(circuit, recipe.hardware.numbers),
        "saturations": sum(layer.saturations for layer in layers),
        "message": training.advice,
    }


def _arrays(targets: Target | dict[str, Target]) -> Any:
    """Targets in the form in which users give them."""
    if isinstance(targets, dict):
        return {name: _arrays(each) for name, each in targets.items()}
    return np.array(targets.names)[targets.codes] if isinstance(targets, Labels) else targets


COMMANDS = {
    "compare": Command(
        compare,
        required=("network",),
        unswept=(),
        check=_check_compare,
        measure=_compare,
        figures=tuple(f.name for f in fields(Cost) if get_origin(f.type) not in (dict, list)),
        headline=("hardware_error", "round_trip_ticks", "least_interval", "links", "wires"),
    ),
    "train": Command(
        train,
        required=("network", "data"),
        unswept=("out", "resume", "overwrite", "progress", "metrics", "parameters"),
        check=_check_train,
        measure=_train,
        figures=(
            *(
                f"{rows}_{s}"
                for s in ("accuracy", "loss", "rmse", "r2")
                for rows in ("test", "train")
            ),
            *("samples", *Costs._fields, "wires", "saturations"),
            *("epochs", "rate", "engine", "train_seconds"),
        ),
        headline=("test_accuracy", "test_loss", "train_loss", "ticks", "wires"),
    ),
}
