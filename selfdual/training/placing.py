"""Binary points for words of given lengths, placed layer by layer after a short float64 run."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from selfdual.errors import InputError, notice
from selfdual.graph.arrays import Floats, unflatten
from selfdual.graph.formats import Formats, layer_of
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import MOST_BITS, Format
from selfdual.hardware.settings import EXACT, FORMATS, Hardware
from selfdual.training.plan import TrainingPlan
from selfdual.training.ranges import job_in_float, values_in
from selfdual.training.trials import Trials

type BitsSource = int | str | Sequence[int]

ROWS = 128  # on which the ranges are measured
SHARE = 1 / 8  # of the samples, for the float64 run
# For what goes on growing after that run. The first gradients are the largest, and may saturate.
HEADROOM = {"signals": 1.25, "gradients": 0.95, "weights": 2.0}
SAMPLED, RUINED = (
    512,
    0.25,
)  # values of a tensor; and the share of its power that is too much to lose
LONGEST_EXACT = 16  # bits of a factor, as in a DSP block


class Bits(NamedTuple):
    signals: int
    gradients: int
    weights: int

    @classmethod
    def of(cls, given: BitsSource) -> Bits:
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        found = [int(x) if re.fullmatch(r"\s*\d{1,4}\s*", x) else 0 for x in text.split(",")]
        if len(found) not in (1, 3) or not all(2 <= each <= MOST_BITS for each in found):
            raise InputError(
                f"'{text}' are not word lengths. Give one from 2 to {MOST_BITS}, as in --bits 12, "
                "or three for signals, gradients and weights, as in --bits 8,8,16."
            )
        return cls(*found * (3 // len(found)))

    def are_those_of(self, hardware: Hardware) -> bool:
        numbers = hardware.numbers
        return bool(numbers.layer) and self == tuple(x.bits for x in numbers.formats.values())


def placed(plan: TrainingPlan, given: Hardware, bits: Bits) -> Hardware:
    """The `given` hardware in such words, for a plan in float64. Its products are exact and its
    updates are rounded at random, unless it says otherwise."""
    numbers, graph = given.numbers, plan.netlist.structure.graph
    kept = numbers.model_dump(exclude_unset=True, exclude_none=True, exclude={*FORMATS, "layer"})
    if numbers.layer and numbers.products == EXACT:  # as an earlier placing left it
        del kept["products"]
    usual: dict[str, Any] = {} if "rounding" in kept else {"update_rounding": "stochastic"}
    if max(bits) <= LONGEST_EXACT:
        usual["products"] = EXACT
    wholes = _whole_bits(plan, bits, with_weights="products" not in usual | kept)
    short, layer, key = max(
        (whole - getattr(bits, key), layer, key)
        for layer, own in wholes.items()
        for key, whole in own.items()
        if "weights" in own or key == "signals"
    )
    if short > 0:
        notice(
            f"The {key} of '{layer}' need {wholes[layer][key]} bits before the point, so they "
            "overflow. Give more bits, or scale the data."
        )

    def hardware(finest: int) -> Hardware:
        def text(key: str, whole: int) -> str:
            length = getattr(bits, key)
            return str(Format(length, min(max(length - whole, 0), finest)))

        layers = {
            name: {key: text(key, x) for key, x in own.items()} for name, own in wholes.items()
        }
        widest = {key: max(own.get(key, 1) for own in wholes.values()) for key in Bits._fields}
        chip = {key: text(key, max(whole, 1)) for key, whole in widest.items()}
        found = given.changed({"numbers": {}})
        found = found.changed({"numbers": usual | kept | chip | {"layer": layers}})
        Formats(graph, found.numbers)
        return found

    for finest in range(MOST_BITS - 1, 0, -1):  # the formats must not lie too far apart
        try:
            return hardware(finest)
        except InputError:
            continue
    return hardware(0)


def _whole_bits(plan: TrainingPlan, bits: Bits, with_weights: bool) -> dict[str, dict[str, int]]:
    """By layer and quantity, with the sign. `with_weights`, the gradients include the weights'."""
    start, trials = plan.netlist.flat_parameters(), Trials(plan)
    end = trials.weights_after(plan.ideal, start, max(trials.samples, int(SHARE * plan.samples)))
    largest, signals = (
        defaultdict[str, dict[str, float]](dict),
        defaultdict[str, list[Floats]](list),
    )
    for weights in (start, end):
        for layer, key, values in _values(plan, weights, with_weights):
            if not np.isfinite(size := float(np.abs(values).max(initial=0))):
                raise InputError(
                    f"The {key} of '{layer}' are not finite after a short run in float64, so no "
                    "binary point can be placed. Train without --bits to see where that begins."
                )
            largest[layer][key] = max(largest[layer].get(key, 0), size)
            if key == "signals" and size:
                signals[layer].append(np.random.default_rng(0).choice(np.ravel(values), SAMPLED))
    found = {
        layer: {
            key: math.frexp(own[key] * HEADROOM[key] or 1)[1] + 1 for key in HEADROOM if key in own
        }
        for layer in plan.netlist.layers
        if (own := largest.get(layer))
    }
    for layer, parts in signals.items():
        found[layer]["signals"] = _balanced(np.array(parts), bits.signals, found[layer]["signals"])
    return found


def _balanced(parts: Floats, bits: int, whole: int) -> int:
    """Where room for a layer's largest values would round its smallest away, as in a softmax, the
    whole bits with which its tensors lose least, each against its own size."""

    def losses(whole: int) -> Floats:
        step, high = 2.0 ** min(whole - bits, 0), 2 ** (bits - 1) - 1
        errors = np.clip(np.rint(parts / step), -high - 1, high) * step - parts
        return np.asarray((errors**2).sum(axis=1) / np.maximum((parts**2).sum(axis=1), 1e-300))

    if losses(whole).max() < RUINED:
        return whole
    return min(range(whole, min(whole - 1, 1), -1), key=lambda each: np.sqrt(losses(each)).sum())


def _values(
    plan: TrainingPlan, weights: Floats, with_weights: bool
) -> Iterator[tuple[str, str, Floats]]:
    """Each layer's signals, gradients and weights, in parts."""
    netlist, graph = plan.netlist, plan.netlist.structure.graph
    yield from values_in(job_in_float(plan, weights, ROWS), with_weights)
    given: dict[Any, dict[str, Floats]] = {  # these are known for all the training rows
        part: unflatten(np.abs(each[plan.rows.training]).max(axis=0), shapes)
        for part, each, shapes in (
            (Basic.input, plan.inputs, netlist.inputs),
            (Basic.output, plan.targets, netlist.outputs),
        )
    }
    for node in (node for node in graph.nodes if node.group.part in given):
        yield layer_of(graph, node), "signals", given[node.group.part][node.group.name]
