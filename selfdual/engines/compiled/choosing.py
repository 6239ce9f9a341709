"""What kind of code a task gets: by layer or by element, and hurried or fast."""

from typing import NamedTuple

from selfdual.engines.compiled import processor
from selfdual.engines.compiled.by_layer.specimens import sums_plainly
from selfdual.engines.compiled.plan import Task
from selfdual.engines.compiled.tiling import Vectors
from selfdual.errors import TooBigError
from selfdual.graph.arrays import size_of
from selfdual.graph.layer_graph import LayerGraph
from selfdual.memory import memory_limit
from selfdual.netlist.limits import most_links

# Times, in the links that hurried code crosses meanwhile.
FAST_CODE = 15_000_000  # making a node's code fast
HURRIED_CODE = 20_000_000  # making it at all
RUNNING_A_NODE, UNROLLING_A_LINK = 100, 1000
LISTED_LINK, SINGLE_LINK = 5, 30  # in a convolution or a sparse layer, and element by element
FEW_NODES, MANY_NODES = 30, 100  # code by element is as long as that of a few nodes
LINKS_FOR_EACH_NODE = 1000  # many nodes with fewer run as fast by element
BYTES_PER_WEIGHT, BYTES_PER_STATE, BYTES_PER_SIGNAL = 128, 32, 64  # with all working copies


class Choice(NamedTuple):
    by_layer: bool
    hurried: bool
    vectors: Vectors


def choice_for(task: Task, samples: int | None) -> Choice:
    """`samples` is about how many it will run in all, if that is known."""
    hardware, structure = task.chip.hardware, task.chip.netlist.structure
    links, nodes, formats = structure.links, len(structure.graph.nodes), hardware.numbers.formats
    narrow = formats and hardware.numbers.widest <= 16
    vectors = processor.host().vectors(4 if narrow else 8, is_real=not formats)
    regular = _is_regular(task)
    unrolled = not regular or nodes > max(MANY_NODES, links // LINKS_FOR_EACH_NODE)
    listed = any(feed.listed for node in structure.graph.nodes for feed in node.feeds)
    work = links * (SINGLE_LINK if unrolled else LISTED_LINK if listed else 1)
    work += RUNNING_A_NODE * nodes
    hurried = samples is not None and samples * work < FAST_CODE * min(nodes, MANY_NODES)
    # Both of these change the order of sums, and with it float64's last bits.
    if samples and hurried and (formats or not (task.training and task.training.may_go_on)):
        vectors = vectors._replace(sums=1)
        by_element = links * (UNROLLING_A_LINK + SINGLE_LINK * samples)
        unrolled |= by_element < HURRIED_CODE * (nodes - FEW_NODES)
    # A held element counts its overflows once for a batch, and its neighbour each time.
    unrolled |= bool(formats) and _is_partly_held(structure.graph)
    if by_layer := regular and not (unrolled and links <= most_links()):
        _check_memory(task)
    return Choice(by_layer, hurried, vectors)


def _is_regular(task: Task) -> bool:
    """Whether all the elements of a layer do the same."""
    chip = task.chip
    singled_out = chip.wiring.altered or chip.hardware.flaws or chip.arithmetic.stochastic
    return not singled_out and sums_plainly(chip.wiring.construction)


def _is_partly_held(graph: LayerGraph) -> bool:
    """Whether a node may have elements that are made from parameters alone, beside others."""
    for number, node in enumerate(graph.nodes):
        held = [[[graph.held[n] for n in read.nodes] for read in f.operands] for f in node.feeds]
        some = [all(map(any, own)) for own in held]
        if some and all(some) and not graph.held[number]:
            return True
        for feed, own, partly in zip(node.feeds, held, some, strict=True):
            if feed.products and partly and not all(map(all, own)):
                return True
    return False


def _check_memory(task: Task) -> None:
    netlist, state = task.chip.netlist, task.training.optimiser.state if task.training else ()
    weights = size_of(netlist.parameter_shapes)
    signals = netlist.structure.graph.signals - weights
    needed = (
        weights * (BYTES_PER_WEIGHT + BYTES_PER_STATE * len(state)) + signals * BYTES_PER_SIGNAL
    )
    if needed > memory_limit():
        raise TooBigError(
            f"Network '{netlist.name}' is too big to run: its {weights:,} weights and {signals:,} "
            f"signals need {needed / 1e9:.1f} GB, and there are {memory_limit() / 1e9:.1f}. "
            "`compare` can still count it."
        )
