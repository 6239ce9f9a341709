"""The recipe of a run of format 1, with what that format left out recovered from its digests."""

import math
from copy import replace
from typing import Any

import numpy as np

from selfdual.data.encoding import Scaling
from selfdual.netlist.netlist import Netlist
from selfdual.rules.losses import LOSSES
from selfdual.training import digests
from selfdual.training.settings import Recipe
from selfdual.wiring.pruning import Pruning, useful_links


def recipe_from(manifest: dict[str, Any], netlist: Netlist) -> Recipe:
    old, saved = dict(manifest["recipe"]), manifest["digests"]
    coding = dict(old["coding"])
    coding["columns"] = {"inputs": coding["columns"], "targets": coding.pop("target_columns")}
    new = {"auxiliary": coding.pop("auxiliary"), "coding": coding}
    recipe = Recipe.parse(old | new, "its recipe")

    # Losses went by name alone, so a user's own may bear one of ours.
    built_in = all(term.name.replace("_", "-") in LOSSES for term in recipe.losses)
    if not (built_in and digests.loss_digest(recipe.evaluator) == saved[digests.LOSS]):
        recipe = replace(recipe, losses=tuple(replace(term, rule={}) for term in recipe.losses))
    weights = tuple(term.weight for term in recipe.losses)
    return replace(
        recipe,
        pruning=_pruning(netlist, recipe, saved[digests.PRUNING]),
        loss_weights=weights if len(set(weights)) > 1 or not math.isclose(sum(weights), 1) else (),
        draws_by_signal=True,
        scale=recipe.coding.scaling != Scaling(),
        automatic=("rate",) if math.log2(recipe.optimiser.rate).is_integer() else (),
    )


def _pruning(netlist: Netlist, recipe: Recipe, saved: str) -> Pruning | None:
    """The one that leaves the same links a backward signal."""
    if digests.digest(np.ones(netlist.structure.links, bool)) == saved:
        return None
    likely = (
        Pruning(losses, inputs)
        for losses in (None, [*recipe.coding.outputs])
        for inputs in ([], [*netlist.inputs])
    )
    return next((p for p in likely if digests.digest(useful_links(netlist, p)) == saved), None)
