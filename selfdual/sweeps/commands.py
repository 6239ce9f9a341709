"""The commands that can be swept: how each is checked, and how its result becomes a row."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, get_origin

from selfdual.api.comparison import compare, constructions_for
from selfdual.api.networks import wire
from selfdual.api.training import settings_of, train
from selfdual.costs.cost import Cost
from selfdual.costs.widths import wires
from selfdual.data.holding_out import held_count
from selfdual.data.sources import Data
from selfdual.data.tables import Names, listed
from selfdual.engines.job import strengths
from selfdual.netlist.netlist import Netlist
from selfdual.training.costs import Costs
from selfdual.training.divergence import DivergenceError
from selfdual.training.placing import Bits, BitsSource
from selfdual.training.planning import aims_of, freezing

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
    construction: str | None, order: int = 1, prune: bool | None = None, **_: Any
) -> list[str]:
    return constructions_for(construction or (), order, bool(prune))


def _compare(construction: str, **arguments: Any) -> Figures:
    comparison = compare(constructions=construction, **arguments)
    verdict = {} if comparison.passed else {"status": FAILED, "message": comparison.notes[0]}
    return vars(comparison[construction]) | verdict


def _check_train(
    network: Netlist,
    data: Data,
    construction: str | None,
    freeze: Names | None = None,
    engine: str = "auto",
    bits: BitsSource | None = None,
    **options: Any,
) -> list[str]:
    """Those of train's checks that need no simulation."""
    recipe, _ = settings_of(network, network, options, bits is not None and bool(Bits.of(bits)))
    held_count(len(data.inputs), recipe.test_share)
    for setting in (recipe.optimiser.l1, recipe.optimiser.l2):
        strengths(setting, network)
    freezing(network, listed(freeze))
    recipe.with_losses(aims_of(network, list(network.outputs), data, recipe).terms)
    return constructions_for(construction or recipe.construction)


def _train(**arguments: Any) -> Figures:
    """No point stops early, so that all see the same samples."""
    try:
        training = train(**arguments, progress=False, stop_early=False)
    except DivergenceError as error:
        return {"status": DIVERGED, "message": str(error)}
    return training.to_json() | {
        "wires": wires(wire(training.network), training.recipe.hardware.numbers),
        "saturations": sum(layer.saturations for layer in training.diagnosis.values()),
        "message": training.advice,
    }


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
        unswept=("out", "resume", "overwrite", "progress", "metrics", "parameters", "stop_early"),
        check=_check_train,
        measure=_train,
        figures=(
            *(
                f"{rows}_{s}"
                for s in ("accuracy", "loss", "rmse", "r2")
                for rows in ("test", "train")
            ),
            *("samples", *Costs._fields, "wires", "saturations"),
            *("epochs", "kept_epoch", "rate", "engine", "train_seconds"),
        ),
        headline=("test_accuracy", "test_loss", "train_loss", "ticks", "wires"),
    ),
}
