"""Saved runs. All of a run is one file, so that it is replaced whole or not at all."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from selfdual.data.arrays import read_arrays
from selfdual.data.holding_out import SeenRows
from selfdual.elements.serialising import require
from selfdual.engines.job import Learned
from selfdual.errors import InputError, TooBigError
from selfdual.files import FilePath, as_path, replacing
from selfdual.graph.arrays import size_of
from selfdual.netlist.feedback import described, own_parameters
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.serialising import netlist_data, netlist_from
from selfdual.training import format_1
from selfdual.training.digests import STARTING_WEIGHTS, checksum
from selfdual.training.loop import Progress, has_ended
from selfdual.training.plan import TrainingPlan
from selfdual.training.settings import Recipe
from selfdual.training.trained import TrainedNetwork, converted
from selfdual.wiring.construction import Construction, construction_from

FORMAT = 2
FILE = "run.npz"
# The digests stand for these, or they change no result.
FREE_ON_RESUMING: Any = dict.fromkeys(
    (
        "epochs",
        "coding",
        "automatic",
        "loss_weights",
        "short_batch",
        "draws_by_signal",
        "stop_early",
    ),
    True,
) | {"losses": {"__all__": {"rule"}}, "optimiser": {"rule", "regulariser"}}
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Saved:
    network: TrainedNetwork  # with the weights so far
    progress: Progress
    digests: dict[str, str]
    finished: bool


def file_of(run: FilePath) -> Path:
    """A run goes by its folder, or by the file in it."""
    return Path(run) if as_path(run).name == FILE else Path(run, FILE)


def trained(plan: TrainingPlan, progress: Progress) -> TrainedNetwork:
    netlist, weights = plan.netlist, progress.weights
    parameters = netlist.named_parameters(plan.chip.arithmetic.decode(weights))
    told = {"parameters": parameters, "recipe": plan.recipe, "seen": plan.rows.seen}
    return described(converted(netlist, TrainedNetwork, **told))


def save(path: FilePath, plan: TrainingPlan, progress: Progress, digests: dict[str, str]) -> None:
    network, arrays = netlist_data(trained(plan, progress))
    manifest = {
        "format": FORMAT,
        "recipe": _recipe_data(plan.recipe, plan.netlist),
        "samples": progress.learned.samples,
        "finished": has_ended(plan, progress),
        "train_seconds": progress.seconds,
        "start": progress.start,
        "history": progress.history,
        "digests": digests,
        "network": network,
    }
    arrays |= {
        "manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8),
        "optimiser_state": progress.learned.state,
        "overflows": progress.overflows,
        "latest_outputs": progress.latest,
        "row_keys": plan.rows.seen.keys,
        "held_out": plan.rows.seen.held,
    }
    if progress.best is not None:
        last = progress.learned.parameters[own_parameters(plan.netlist)]
        arrays["last_weights"] = plan.chip.arithmetic.decode(last)
    with replacing(path) as scratch:
        np.savez(scratch, checksum=checksum(arrays), **arrays)  # type: ignore[arg-type]


def read(run: FilePath) -> Saved:
    return read_file(file_of(run))


def read_file(path: Path) -> Saved:
    arrays: Any = read_arrays(path)
    try:
        manifest = json.loads(arrays["manifest"].tobytes())
        if (version := manifest["format"]) in (1, FORMAT):
            if str(arrays["checksum"]) != checksum(arrays):
                raise ValueError("it was changed after it was saved")
            return _saved(manifest, arrays)
    except TooBigError:
        raise
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is not a usable saved run: {cause}. Train it again.") from None
    raise InputError(
        f"{path} is a saved run of format {version}, and this selfdual reads up to "
        f"format {FORMAT}. Upgrade selfdual."
    )


def resumed(saved: Saved, plan: TrainingPlan, digests: dict[str, str], start: Progress) -> Progress:
    """The saved progress, provided that it is of this very plan. Only `epochs` may grow."""
    before, now = (
        dict(_flat(each.model_dump(exclude=FREE_ON_RESUMING)), batch=each.used_batch)
        for each in (saved.network.recipe, plan.recipe)
    )
    changes = [
        f"{key} {before.get(key)}, not {now.get(key)}"
        for key in sorted(before | now, key="optimiser.rate".__eq__)  # which follows from others
        if before.get(key) != now.get(key)
    ]
    weights = saved.network.flat_parameters()
    if np.array_equal(weights, described(plan.netlist).flat_parameters()):  # the run as NETWORK
        digests[STARTING_WEIGHTS] = saved.digests[STARTING_WEIGHTS]
    changes += [k for k, digest in digests.items() if saved.digests.get(k) != digest]
    if saved.progress.learned.samples > plan.samples:
        changes.append(f"more than {plan.recipe.epochs:,} epochs")
    if changes:
        raise InputError(
            f"Cannot resume: the saved run has {changes[0]}. Repeat its settings, or save this "
            "run in another folder."
        )
    learned, progress = saved.progress.learned, saved.progress
    for kept, fresh in (
        (learned.state, start.learned.state),
        (progress.overflows, start.overflows),
        (progress.latest[:0], start.latest),
    ):
        if (kept.shape, kept.dtype) != (fresh.shape, fresh.dtype):
            raise InputError("Cannot resume: the saved run's state is damaged. Train it again.")

    def words(weights: Any) -> Any:
        found = start.learned.parameters.copy()  # with any feedback weights
        found[own_parameters(plan.netlist)] = weights * plan.chip.arithmetic.one
        return found

    best = None if progress.best is None else words(progress.best)
    return replace(
        progress, learned=replace(learned, parameters=words(learned.parameters)), best=best
    )


def _saved(manifest: dict[str, Any], arrays: Mapping[str, Any]) -> Saved:
    netlist, seen = netlist_from(manifest["network"], arrays), None
    if manifest["format"] == 1:
        recipe = format_1.recipe_from(manifest, netlist)
    else:
        if isinstance(own := (data := manifest["recipe"])["construction"], dict):
            data["construction"] = construction_from(own)
        recipe = Recipe.parse(data, "its recipe")
        seen = SeenRows(arrays["row_keys"], arrays["held_out"], recipe.test_share)
        require(seen.keys.shape == seen.held.shape and seen.held.dtype == bool, "the held-out rows")
    network = converted(netlist, TrainedNetwork, recipe=recipe, seen=seen)
    _check_recipe(network)
    last = arrays.get("last_weights", weights := arrays["weights"])
    require(last.shape == weights.shape, "the last weights")
    learned = Learned(last, arrays["optimiser_state"], int(manifest["samples"]))
    history, seconds = tuple(map(dict, manifest["history"])), float(manifest["train_seconds"])
    progress = Progress(
        learned,
        arrays["overflows"],
        arrays["latest_outputs"],
        history,
        seconds,
        manifest.get("start"),
        None if last is weights else weights,
    )
    return Saved(network, progress, dict(manifest["digests"]), bool(manifest["finished"]))


def _check_recipe(network: TrainedNetwork) -> None:
    coding, inputs = network.recipe.coding, size_of(network.inputs)
    scalings = [(coding.scaling, inputs)]
    for name, encoding in coding.outputs.items():
        scalings.append((encoding.scaling, size := math.prod(network.outputs[name])))
        if len(encoding.classes) not in (0, max(size, 2)):
            raise ValueError("its classes are for another output")
    if any({len(each.offset), len(each.gain)} - {1, size} for each, size in scalings):
        raise ValueError("its scaling is for other signals")
    columns = coding.columns
    places = (*columns.input_places, *columns.target_places)
    require(not columns.width or all(0 <= each < columns.width for each in places), "the columns")
    require(len(coding.means) in (0, inputs), "the means")
    require(
        all(t.rule == {} or len(t.loss.rule.operands) == 2 for t in network.recipe.losses),
        "the losses",
    )


def _recipe_data(recipe: Recipe, netlist: Netlist) -> dict[str, Any]:
    # An element's delay that is not set is inherited, so it has to stay unset.
    found = recipe.model_dump(mode="json")
    found["hardware"] = recipe.hardware.model_dump(mode="json", exclude_unset=True)
    if isinstance(recipe.construction, Construction):
        found["construction"] = recipe.construction.data(netlist)
    return found


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
