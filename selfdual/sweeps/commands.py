"""The commands that can be swept: how each is checked, and how its result becomes a row."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, get_origin

from selfdual.api.comparison import check_learning, compare, constructions_for
from selfdual.api.folded_comparison import FoldedComparison
from selfdual.api.networks import wire
from selfdual.api.training import settings_of, train
from selfdual.costs.cost import Cost
from selfdual.costs.widths import wires
from selfdual.data.holding_out import held_count
from selfdual.data.sources import Data
from selfdual.data.tables import Names, listed
from selfdual.engines.job import strengths
from selfdual.folding.settings import Folding, sides_of
from selfdual.netlist.netlist import Netlist
from selfdual.training.costs import Costs
from selfdual.training.divergence import DivergenceError
from selfdual.training.losses import LossSource
from selfdual.training.placing import Bits, BitsSource
from selfdual.training.planning import aims_of, freezing
from selfdual.wiring.construction import Construction, construction_from
from selfdual.wiring.constructions import ConstructionSource, name_or_own

if TYPE_CHECKING:
    from selfdual.rtl.folded.fitting import FoldedCost

type Figures = dict[str, Any]

OK, DIVERGED, FAILED = "ok", "diverged", "failed"
# Beside `wires`. The key `multipliers` is a limit, so the number that is used has another name.
FOLDED_FIGURES = (
    *("ticks_per_sample", "ticks_per_prediction", "multipliers_used", "multiplier_utilisation"),
    *("memory_bits", "buses", "dsp", "ram_blocks", "luts", "fits"),
)


@dataclass(frozen=True)
class Command:
    call: Callable[..., Any]  # its parameters are the plan's keys
    required: tuple[str, ...]
    unswept: tuple[str, ...]
    check: Callable[
        ..., list[ConstructionSource]
    ]  # takes what `call` does; gives the constructions to run
    measure: Callable[..., Figures]
    figures: tuple[str, ...]
    headline: tuple[str, ...]  # the figures that are printed; the first that exists is plotted


def _check_compare(
    network: Netlist,
    construction: ConstructionSource | None,
    order: int = 1,
    prune: bool | None = None,
    multipliers: int | None = None,
    device: str | None = None,
    loss: LossSource = None,
    batch: int | None = None,
    rate: float | None = None,
    **_: Any,
) -> list[ConstructionSource]:
    folding = Folding.of({"multipliers": multipliers, "device": device})
    check_learning({"loss": loss, "batch": batch, "rate": rate}, folding)
    return _constructions(network, construction or (), folding, order, bool(prune))


def _constructions(
    network: Netlist,
    asked: ConstructionSource | tuple[()],
    folding: Folding | None,
    order: int = 1,
    prune: bool = False,
) -> list[ConstructionSource]:
    """A user's own goes to the workers as data."""
    found = constructions_for(asked, order, prune, bool(folding))
    for name in found if folding else ():
        sides_of(name)  # which refuses those that do not fold
    return [
        construction_from(each.data(network)) if isinstance(each, Construction) else each
        for each in map(name_or_own, found.values())
    ]


def _folded(cost: FoldedCost) -> Figures:
    return vars(cost) | cost.resources._asdict() | {"multipliers_used": cost.multipliers}


def _compare(construction: ConstructionSource, **arguments: Any) -> Figures:
    comparison = compare(constructions=construction, **arguments)
    if isinstance(comparison, FoldedComparison):
        return _folded(cost := comparison[str(construction)]) | {"message": cost.shortage}
    verdict = {} if comparison.passed else {"status": FAILED, "message": comparison.notes[0]}
    return vars(comparison[str(construction)]) | verdict


def _check_train(
    network: Netlist,
    data: Data,
    construction: ConstructionSource | None,
    freeze: Names | None = None,
    engine: str = "auto",
    bits: BitsSource | None = None,
    multipliers: int | None = None,
    device: str | None = None,
    **options: Any,
) -> list[ConstructionSource]:
    """Those of train's checks that need no simulation."""
    recipe, _ = settings_of(network, network, options, bits is not None and bool(Bits.of(bits)))
    held_count(len(data.inputs), recipe.test_share)
    for setting in (
        recipe.optimiser.l1,
        recipe.optimiser.l2,
        dict.fromkeys(recipe.optimiser.regulariser, 1.0),
    ):
        strengths(setting, network)
    freezing(network, listed(freeze))
    recipe.with_losses(aims_of(network, list(network.outputs), data, recipe).terms)
    folding = Folding.of({"multipliers": multipliers, "device": device})
    return _constructions(network, construction or recipe.construction, folding)


def _train(**arguments: Any) -> Figures:
    """No point stops early, so that all see the same samples."""
    try:
        training = train(**arguments, progress=False, stop_early=False)
    except DivergenceError as error:
        return {"status": DIVERGED, "message": str(error)}
    if training.folded:
        own = _folded(training.folded)
    else:
        own = {"wires": wires(wire(training.network), training.recipe.hardware.numbers)}
    return {
        **training.to_json(),
        **own,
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
        headline=(
            *("ticks_per_sample", "multipliers_used", "multiplier_utilisation"),
            *("hardware_error", "round_trip_ticks", "least_interval", "links", "wires"),
        ),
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
