"""Choosing how many multipliers a folded design gets, and what it then costs."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from selfdual.engines.job import TrainingJob
from selfdual.errors import InputError
from selfdual.folding.passes import Multiply
from selfdual.folding.planning import layers_of, plan_of
from selfdual.folding.products import Products
from selfdual.folding.settings import Folding, sides_of
from selfdual.hardware.devices import DEVICES, ECP5, Device
from selfdual.rtl.folded.design import FoldedDesign
from selfdual.rtl.folded.fabric import FEW_BITS, Fabric
from selfdual.rtl.library import Library

# A narrower folding can be the faster by its shorter pipelines, which tell only in a short sample.
RIVALS, SHORT_SAMPLE = 3, 20_000
NAMES = {"dsp": "DSP blocks", "ram_blocks": "RAM blocks", "luts": "LUTs"}


class Resources(NamedTuple):
    dsp: int
    ram_blocks: int
    luts: int  # an estimate, unless they were routed


@dataclass(frozen=True)
class FoldedCost:
    buses: int
    wires: int
    multipliers: int  # that the layers share; converters have their own
    memory_bits: int
    ticks_per_sample: int  # in training, with the update
    ticks_per_prediction: int
    multiplier_utilisation: float
    resources: Resources
    fits: bool | None  # None without a device
    shortage: str | None


def fold(training: TrainingJob, folding: Folding) -> FoldedDesign:
    """The fastest folding within the limits. If none fits the device, the one that is nearest."""
    construction = training.chip.wiring.construction.name
    sides, layers = sides_of(construction), layers_of(training)
    device = DEVICES[folding.device] if folding.device else None
    most = min(filter(None, [folding.multipliers, device and device.dsp])) // sides
    if not most:
        raise InputError(f"The {construction} construction needs a multiplier for each wave: 2.")

    @cache
    def built(lanes: int) -> FoldedDesign:
        """Where RAM blocks run short, the larger of the small memories become flip-flops."""
        for few_bits in (FEW_BITS, 4 * FEW_BITS, 8 * FEW_BITS):
            plan = plan_of(training, layers, lanes)
            spare = device.dsp - sides * plan.lanes if device else math.inf
            library = Library(training.chip.netlist.name)
            fabric = Fabric(device.family if device else ECP5, library, spare, few_bits)
            design = FoldedDesign(training, plan, fabric, device.pins if device else math.inf)
            if not device or fabric.family.has_lut_ram or _shares(design, device).ram_blocks <= 1:
                break
        return design

    def share(lanes: int) -> float:
        """Of the scarcest resource."""
        return max(_shares(built(lanes), device)) if device else 0

    widths = _widths(layers.values(), most)
    first = 0 if share(widths[0]) <= 1 else bisect_left(widths, True, key=lambda n: share(n) <= 1)
    if first == len(widths):
        # Memories round up to blocks, so a wider folding may fit where the narrowest does not.
        nearest = min(widths[:: -(-len(widths) // 6)] + widths[-1:], key=share)
        if share(nearest) > 1:
            return built(nearest)
        first = widths.index(nearest)
    rivals = RIVALS if built(widths[first]).streams.period.learning < SHORT_SAMPLE else 1
    fitting = [built(n) for n in widths[first : first + rivals] if share(n) <= 1]
    return min(reversed(fitting), key=lambda each: each.streams.period.learning)


def cost_of(design: FoldedDesign, device: str | None) -> FoldedCost:
    plan, period, ports = design.plan, design.streams.period, design.board.stores
    is_shared = design.training.chip.wiring.construction.name == "self-dual"
    widths = []
    for _, _, *stores in plan.buses:
        own = [ports[each].width for each in stores if each in ports and ports[each].width]
        widths += [max(own)] if own and is_shared else own
    widths += design.multipliers.between_sides if design.multipliers else ()
    multipliers = plan.lanes * len(design.multipliers.sides if design.multipliers else ())
    useful = sum(each.useful for each in plan.passes if isinstance(each, Multiply))
    shortage = _shortage(design, device) if device else None
    return FoldedCost(
        len(widths),
        sum(widths),
        multipliers,
        design.fabric.usage.memory_bits,
        *period,
        useful / (multipliers * period.learning) if multipliers else 0.0,
        resources_of(design),
        not shortage if device else None,
        shortage,
    )


def resources_of(design: FoldedDesign) -> Resources:
    return Resources((usage := design.fabric.usage).dsp, usage.ram_blocks, design.fabric.luts)


class _Shares(NamedTuple):
    dsp: float
    ram_blocks: float
    luts: float


def _room(device: Device) -> Resources:
    return Resources(device.dsp, device.ram_blocks, int(device.family.routable * device.luts))


def _shares(design: FoldedDesign, device: Device) -> _Shares:
    return _Shares(*(x / most for x, most in zip(resources_of(design), _room(device), strict=True)))


def _shortage(design: FoldedDesign, name: str) -> str | None:
    amounts = zip(NAMES.values(), resources_of(design), _room(DEVICES[name]), strict=True)
    short = [
        f"{needed:,} {what}, which is {needed - room:,} more than the {room:,} that can be used"
        for what, needed, room in amounts
        if needed > room
    ]
    return f"It does not fit {name}: it needs {', and '.join(short)}." if short else None


def _widths(layers: Iterable[Products], most: int) -> list[int]:
    """The numbers of lanes at which some layer's steps change, from the largest down."""
    kinds = [*{(each.axes, each.padded): each for each in layers}.values()]
    found = [0]
    while most and (lanes := max((each.on(most).lanes for each in kinds), default=0)):
        found.insert(-1, lanes)
        most = lanes - 1 if lanes < 256 else lanes * 15 // 16
    return found[:-1] or found
