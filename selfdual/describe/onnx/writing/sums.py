"""A node of adders, with its products, as ONNX nodes."""

import math

import numpy as np

from selfdual.describe.onnx.writing import windows
from selfdual.describe.onnx.writing.builder import OnnxBuilder, Tensor
from selfdual.describe.onnx.writing.reading import Tensors, arranged
from selfdual.graph.arrays import Indices
from selfdual.graph.compact import compact
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.nodes import Basic, Feed, Node
from selfdual.graph.products import Convolution, Dense


def adders(tensors: Tensors, graph: LayerGraph, node: Node) -> Tensor:
    builder, shape = tensors.builder, node.group.shape
    if not node.feeds:  # nothing that is live reads it
        return builder.expanded(builder.constant(np.float32(0)), shape)
    if all(_is_one_term(feed, node) for feed in node.feeds):
        reads = [feed.operands[0] for feed in node.feeds]
        terms = tensors.operands(reads, shape)
        # An Add of sums and a bias would be read as one adder.
        sums = any(graph.nodes[n].group.part is Basic.adder for read in reads for n in read.nodes)
        plain = len(terms) == 2 and not (sums and terms[0].batched != terms[1].batched)
        return builder.node("Add" if plain else "Sum", *terms)
    total, *others = (_brought(tensors, graph, node, feed) for feed in node.feeds)
    for term in others:
        total = _plus(builder, total, term)
    return total


def _is_one_term(feed: Feed, node: Node) -> bool:
    plain = not (feed.products or feed.listed) and feed.picks is None
    return plain and feed.lengths == feed.result == node.group.shape


def _brought(tensors: Tensors, graph: LayerGraph, node: Node, feed: Feed) -> Tensor:
    """The sum of one feed's terms, which broadcasts to the node's shape."""
    builder, operands = tensors.builder, [each.numbers() for each in feed.operands]
    if _is_one_term(feed, node):
        return builder.trimmed(tensors.read(compact(operands[0])))
    form, sums = feed.products.form if feed.products else None, None
    if feed.products and feed.products.swapped:
        operands.reverse()
    if isinstance(form, Convolution):
        sums = windows.convolution(tensors, form, *operands)
    elif factors := operands if isinstance(form, Dense) else _factors(graph, feed):
        sums = _matrix_product(tensors, *factors)
    sums = sums or _term_by_term(tensors, feed)
    if feed.picks is None:
        return builder.reshaped(sums, node.group.shape)
    return arranged(builder, sums, feed.picks.clip(0))


def _plus(builder: OnnxBuilder, sums: Tensor, term: Tensor) -> Tensor:
    """A bias becomes the third operand of a Gemm or a Conv, where it can."""
    step, channels = builder.steps.get(sums.name), sums.shape[:1]
    by_channel = term.shape == channels + (1,) * len(sums.shape[1:]) or not term.shape
    is_layer = step and step.operator in ("Conv", "Gemm") and len(step.operands) == 2
    if step and is_layer and by_channel and not term.batched:
        bias = builder.reshaped(term, channels) if term.shape else builder.expanded(term, channels)
        return builder.node(
            step.operator, *step.operands, bias, shape=sums.shape, **step.attributes
        )
    return builder.node("Add", sums, term)


def _factors(graph: LayerGraph, feed: Feed) -> list[Indices]:
    """Those of a matrix product that was wired as synapses and then sums, if this is one."""
    read = feed.operands[0]
    if feed.products or feed.listed or len(read.nodes) != 1 or feed.result != (*read.shape[:-1], 1):
        return []
    node = graph.nodes[number := read.nodes[0]]
    if not getattr(node.group.part, "is_product", False) or graph.readers[number].max() > 1:
        return []
    places = read.numbers() - node.start
    a, b = (
        compact(np.broadcast_to(each.numbers(), node.group.shape).ravel()[places])
        for each in node.feeds[0].operands
    )
    whole = np.broadcast_shapes(a.shape, b.shape) == read.shape
    return [a, b] if whole and a.shape != b.shape else []


def _matrix_product(tensors: Tensors, a: Indices, b: Indices) -> Tensor:
    """The factors broadcast, and their last axis is summed."""
    builder, (*shape, terms) = tensors.builder, np.broadcast_shapes(a.shape, b.shape)
    a, b = (np.broadcast_to(x, (*x.shape[:-1], terms)) for x in (a, b))
    rows, columns = (
        [axis for axis in range(len(shape)) if x.shape[axis] > y.shape[axis]]
        for x, y in ((a, b), (b, a))
    )
    shared = [axis for axis, size in enumerate(shape) if size > 1 and axis not in rows + columns]
    # Signals go on the left of weights; otherwise the factors keep the result's order.
    if (tensors.is_batched(b), rows) > (tensors.is_batched(a), columns):
        a, b, rows, columns = b, a, columns, rows
    stack, height, width = ([shape[axis] for axis in axes] for axes in (shared, rows, columns))
    left, right = (
        np.moveaxis(x, shared + own, range(len(shared + own))).reshape(*stack, -1, terms)
        for x, own in ((a, rows), (b, columns))
    )
    matrix = tensors.read(right.mT)
    if shared or matrix.batched:
        sizes = (*stack, math.prod(height), math.prod(width))
        product = builder.node("MatMul", tensors.read(left), matrix, shape=sizes)
    elif (x := tensors.read(left.reshape(*height, terms))).batched and not rows:
        by_rows = terms > 1 and bool(right[0, 1] == right[0, 0] + 1)
        matrix = tensors.read(right) if by_rows else matrix
        product = builder.node("Gemm", x, matrix, shape=(len(right),), transB=int(by_rows))
    else:
        product = builder.node("MatMul", x, matrix, shape=(*height, len(right)))
    product = builder.reshaped(product, (*stack, *height, *width))
    return builder.transposed(product, np.argsort(shared + rows + columns).tolist())


def _term_by_term(tensors: Tensors, feed: Feed) -> Tensor:
    """Any feed, with a value for each of its entries."""
    builder, rank = tensors.builder, len(feed.result)
    operands = [tensors.read(each.numbers()) for each in feed.operands]
    for axis, indexes in feed.listed.items():
        for side, x in enumerate(operands):
            if not np.array_equal(indexes[side], np.arange(x.shape[axis])):
                operands[side] = builder.gathered(x, indexes[side], axis - rank)
    sums = builder.node("Mul", *operands) if feed.products else operands[0]
    sums = builder.expanded(sums, feed.lengths)
    for axis, (*_, into) in feed.listed.items():
        counts = np.bincount(into, minlength=feed.result[axis])
        present = np.arange(counts.max(initial=1)) < counts[:, None]
        table = np.full(present.shape, len(into))
        table[present] = np.argsort(into, kind="stable")
        if not present.all():  # the short sums are filled up with a zero from past the end
            sums = builder.node("Pad", sums, (0, 1), np.float32(0), [axis - rank])
        sums = builder.summed(builder.gathered(sums, table, axis - rank), [axis - rank])
    return builder.summed(sums, [a for a in range(-rank, 0) if sums.shape[a] != feed.result[a]])
