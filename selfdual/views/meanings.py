"""What each construction and figure means. The docs have these very sentences."""

from typing import NamedTuple

from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import BUILT_IN


class Row(NamedTuple):
    label: str
    meaning: str
    matters: bool = True  # whether it is in the short table


MEANING = "meaning"  # the header of their column
CONSTRUCTIONS = {
    "self-dual": (
        "An element stores its inputs on the forward signal, and returns gradients over "
        "the same links."
    ),
    "loaded": (
        "An element also stores its partial derivatives, and releases them to a separate "
        "dual network on a control signal."
    ),
    "unified": (
        "The dual network is made of ordinary one-way elements, and the evaluator is one of them."
    ),
    "paired": "Self-dual elements on pairs of one-way links, as FPGA fabric needs.",
    "loaded-embedded": (
        "Loaded, but the evaluator is an element, and derivatives leave with no control signal."
    ),
    "loaded-lean": "Loaded, with constant derivatives built into the duals.",
    "unified-lean": "Unified, with no element for a derivative that is a constant or an operand.",
    "feedback-alignment": "Self-dual, but gradients cross each layer through fixed random weights.",
    "direct-feedback": (
        "Self-dual, but fixed random weights bring the last layer's gradient straight to "
        "each hidden one."
    ),
}
FIGURES = {
    "links": Row("links", "Connections, each from one sender to one reader."),
    "links_saved": Row(
        "links saved by pruning", "Links that were left out, since they train nothing."
    ),
    "parameter_link_share": Row(
        "share of links for parameters",
        "Links that carry only a held value, or the gradient that returns along one.",
        False,
    ),
    "wires": Row("wires", "Each link's bits, plus a strobe for each direction."),
    "elements": Row("elements", "The circuit's parts, such as synapses, adders and their duals."),
    "units": Row("arithmetic units", "Multipliers, two-input adders and function units."),
    "operations": Row("operations per sample", "The uses of those units in one round trip.", False),
    "stored_values": Row(
        "stored values", "Values held past their arrival, with one sample in flight."
    ),
    "stored_parameters": Row(
        "  of them parameters", "Each reader's copy of a weight or a constant.", False
    ),
    "stored_bits": Row("stored bits", "The size of the stored values."),
    "forward_ticks": Row("forward ticks", "The time until the last output arrives."),
    "round_trip_ticks": Row("round-trip ticks", "The time until the last gradient arrives."),
    "critical_path_links": Row(
        "links on the critical path",
        "The links that the round trip waits for, one after another.",
        False,
    ),
    "least_interval": Row(
        "least safe interval",
        "The fewest ticks between the samples of an endless stream. Not every longer one is safe.",
    ),
    "samples_per_1000_ticks": Row(
        "throughput in 1,000 ticks", "The samples that it takes in that time, at that interval."
    ),
    "stored_values_at_interval": Row(
        "  stored values at it", "The storage that such a stream needs.", False
    ),
    "depth_at_interval": Row(
        "  deepest register", "The most samples that one register then holds.", False
    ),
    "link_utilisation": Row(
        "  link utilisation", "The share of ticks in which a link is then busy.", False
    ),
    "element_utilisation": Row(
        "  element utilisation", "The share of ticks in which an element is then busy.", False
    ),
    "gradient_error": Row(
        "gradient error", "In float64, against finite differences. Up to 10⁻⁶ is rounding."
    ),
    "gradient_angle": Row(
        "angle to the true gradient, °",
        "For an approximate construction. Below 90, a step still goes downhill.",
    ),
    "hardware_error": Row(
        "deviation on this hardware",
        "The gradient's distance from the ideal one, over that one's length. From 1 on, "
        "it is mostly error.",
    ),
    "engine": Row("engine", "Which simulator ran the sample.", False),
}
PARTS = {
    "two-way": "Carry a signal forward and its gradient back.",
    "forward": "Carry a signal.",
    "backward": "Carry a gradient.",
    "derivative": "Carry a slope to a dual element.",
    "control": "Tell an element to release its slopes.",
    "tap": "Take a signal to a further reader.",
    "fan-out": "Take a gradient to a further element.",
    "target": "Bring a target to the evaluator.",
}
TRAINING = {
    "samples": Row("samples", "How many were trained on, over all epochs."),
    "ticks": Row("simulated ticks", "The time that the chip took for them."),
    "interval": Row("  between a batch's samples", "They overlap as closely as is safe."),
    "links": FIGURES["links"],
    "stored_values": Row("stored values", "What the circuit holds, with its weights."),
    "optimiser_values": Row("  and in the optimiser", "The state that it keeps beside them."),
    "train_seconds": Row("seconds of training", "The time that the simulator took."),
}
FOLDING = (
    "A folded network shares a few multipliers among all its layers and keeps its weights in RAM."
)
FOLDED = {
    "buses": Row("buses", "The data buses between folded elements."),
    "wires": Row("wires", "The bits of those buses."),
    "multipliers": Row("shared multipliers", "Those that the layers take turns at."),
    "memory_bits": Row("memory bits", "Weights, stored signals, buffers and tables."),
    "ticks_per_sample": Row(
        "ticks per sample", "From one training sample to the next, with its update."
    ),
    "ticks_per_prediction": Row("ticks per prediction", "The same with learning off."),
    "multiplier_utilisation": Row(
        "multiplier utilisation", "Useful products over multipliers × ticks."
    ),
    "dsp": Row("DSP blocks", "The FPGA's multipliers that Yosys is expected to use."),
    "ram_blocks": Row("RAM blocks", "Its memories, likewise."),
    "luts": Row("LUTs", "Its logic cells, as an estimate."),
    "fits": Row("fits", "Whether the device has room for all three."),
}


def meaning_of(construction: Construction) -> str:
    """A user's own speaks through its function's docstring."""
    if construction.name in BUILT_IN:
        return CONSTRUCTIONS[construction.name]
    return construction.meaning or "The author's own."
