"""A layer graph as JSON and one array. What follows from the rest is worked out again."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selfdual.elements.serialising import require, rule_data, rule_from
from selfdual.graph.arrays import Indices
from selfdual.graph.checking import check_graph
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.limits import check_values
from selfdual.graph.names import Shape
from selfdual.graph.nodes import Basic, Feed, Group, Node, Products
from selfdual.graph.pools import Pool, Pooling
from selfdual.graph.products import Convolution, Dense, Form, Sparse
from selfdual.graph.signals import Read
from selfdual.graph.windows import Window
from selfdual.rules.rule import Rule

type Data = Mapping[str, Any]

SAVED = "The saved network"


def rules_of(groups: Sequence[Group]) -> list[Rule]:
    return list(dict.fromkeys(g.part for g in groups if isinstance(g.part, Rule)))


def group_data(group: Group, rules: list[Rule]) -> Data:
    return {
        "name": group.name,
        "layer": group.layer,
        "part": rules.index(group.part) if isinstance(group.part, Rule) else group.part.name,
        "shape": _ints(group.shape),
        "rank": int(group.rank),
    }


def group_from(data: Data, rules: list[Rule]) -> Group:
    part = rules[data["part"]] if isinstance(data["part"], int) else Basic(data["part"])
    return Group(
        str(data["name"]), str(data["layer"]), part, _shape(data["shape"]), int(data["rank"])
    )


def graph_data(graph: LayerGraph) -> tuple[Data, Indices]:
    """Each list of indexes lies in the array, and the JSON has its start and its length."""
    products = [feed.products for node in graph.nodes for feed in node.feeds if feed.products]
    writer = _Writer(rules_of([*(n.group for n in graph.nodes), *(p.group for p in products)]))
    data = {
        "rules": list(map(rule_data, writer.rules)),
        "nodes": list(map(writer.node, graph.nodes)),
        "pools": list(map(writer.pool, graph.pools)),
    }
    return data, np.concatenate(writer.arrays, dtype=np.int32)


def graph_from(data: Data, indexes: Any) -> LayerGraph:
    reader = _Reader(list(map(rule_from, data["rules"])), indexes.astype(np.int32, casting="safe"))
    graph = LayerGraph(
        tuple(map(reader.node, data["nodes"])), tuple(map(reader.pool, data["pools"]))
    )
    check_graph(graph)
    return graph


class _Writer:
    def __init__(self, rules: list[Rule]) -> None:
        self.rules, self.arrays, self._length = rules, [np.empty(0, np.int32)], 0

    def node(self, node: Node) -> Data:
        return {**group_data(node.group, self.rules), "feeds": list(map(self._feed, node.feeds))}

    def pool(self, pool: Pool) -> Data:
        reads = [self._read(pool.x), self._read(pool.result)]
        return {"how": pool.how.name, "window": _window_data(pool.window), "reads": reads}

    def _feed(self, feed: Feed) -> Data:
        data: dict[str, Any] = {"operands": list(map(self._read, feed.operands))}
        if feed.picks is not None:
            data["picks"] = self._array(feed.picks)
        if products := feed.products:
            group, form = group_data(products.group, self.rules), self._form(products.form)
            return data | {"products": group, "form": form, "swapped": products.swapped}
        listed = {axis: list(map(self._array, own)) for axis, own in feed.listed.items()}
        return data | {"result": _ints(feed.result), "listed": listed}

    def _form(self, form: Form) -> Data:
        if isinstance(form, Dense):
            return {"terms_first": form.terms_first}
        if isinstance(form, Sparse):
            entries = [self._array(form.rows), self._array(form.columns)]
            return {"shape": _ints(form.shape), "entries": entries}
        return {"window": _window_data(form.window), "spreads_to": _ints(form.spreads_to or ())}

    def _read(self, read: Read) -> Data:
        if read.listed is None:
            return {"shape": _ints(read.shape), "first": read.first, "steps": _ints(read.steps)}
        return {"shape": _ints(read.shape), "listed": self._array(read.listed)}

    def _array(self, array: Indices) -> list[int]:
        self.arrays.append(np.ravel(array))
        self._length += array.size
        return [self._length - array.size, array.size]


class _Reader:
    """It checks what it needs to make a graph at all, and sizes before their arrays are made."""

    def __init__(self, rules: list[Rule], indexes: Indices) -> None:
        self._rules, self._indexes, self._starts = rules, indexes, [0]

    def node(self, data: Data) -> Node:
        group, start = group_from(data, self._rules), self._starts[-1]
        check_values(math.prod(group.shape), SAVED, start)
        node = Node(group, start, tuple(self._feed(each, group.shape) for each in data["feeds"]))
        self._starts.append(start + node.size)
        return node

    def pool(self, data: Data) -> Pool:
        return Pool(Pooling(data["how"]), _window(data["window"]), *map(self._read, data["reads"]))

    def _feed(self, data: Data, shape: Shape) -> Feed:
        operands = tuple(map(self._read, data["operands"]))
        picks = self._array(data["picks"]).reshape(shape) if "picks" in data else None
        if "products" in data:
            return replace(self._products(data, operands), picks=picks)
        listed = {int(axis): (*map(self._array, own),) for axis, own in data["listed"].items()}
        return Feed(operands, _shape(data["result"]), listed, None, picks)

    def _products(self, data: Data, operands: tuple[Read, ...]) -> Feed:
        group, swapped = group_from(data["products"], self._rules), bool(data["swapped"])
        a, b = (each.shape for each in operands[:: -1 if swapped else 1])
        joining = (form := self._form(data["form"], a, b)).join(a, b)
        require(joining.products == group.shape, f"'{group.name}'")
        order = (1, 0, 2) if swapped else (0, 1, 2)
        listed = {axis: tuple(own[i] for i in order) for axis, own in joining.listed.items()}
        return Feed(
            operands, joining.result, listed, Products(group, form, swapped, joining.places)
        )

    def _form(self, data: Data, weight: Shape, x: Shape) -> Form:
        if "terms_first" in data:
            return Dense(bool(data["terms_first"]))
        if "entries" in data:
            return Sparse(_shape(data["shape"]), *map(self._array, data["entries"]))
        window, spreads_to = _window(data["window"]), _shape(data["spreads_to"]) or None
        require(window.kernel == weight[-len(window.kernel) :], "a convolution")
        counts = x[-len(window.kernel) :] if spreads_to else window.counts(x)
        check_values(max(map(math.prod, zip(window.kernel, counts, strict=True))), SAVED)
        return Convolution(window, spreads_to)

    def _read(self, data: Data) -> Read:
        shape, known = _shape(data["shape"]), self._starts[-1]
        if "listed" in data:
            numbers = self._array(data["listed"]).reshape(shape)
        else:
            require(math.prod(shape) <= known, "the links")
            first, steps = int(data["first"]), tuple(map(int, data["steps"]))
            numbers = Read(shape, (), None, first, steps).numbers()
        require(((numbers >= 0) & (numbers < known)).all(), "the links")
        return Read.of(numbers, self._starts)

    def _array(self, span: Sequence[int]) -> Indices:
        start, length = _shape(span)
        return self._indexes[start : start + length].reshape(length)


def _window_data(window: Window) -> Data:
    padding = window.padding if isinstance(window.padding, str) else [*map(_ints, window.padding)]
    sizes = {name: _ints(getattr(window, name)) for name in ("kernel", "stride", "dilation")}
    return {**sizes, "padding": padding, "ceil": bool(window.ceil)}


def _window(data: Data) -> Window:
    kernel, stride, dilation = (_shape(data[name]) for name in ("kernel", "stride", "dilation"))
    require(len(kernel) == len(stride) == len(dilation), "a window")
    if (padding := data["padding"]) not in ("same", "same_lower"):
        padding = [(int(before), int(after)) for before, after in padding]
    return Window(kernel, stride, dilation, padding, bool(data["ceil"]))


def _ints(sizes: Sequence[int]) -> list[int]:
    return list(map(int, sizes))


def _shape(sizes: Sequence[int]) -> Shape:
    require(all(type(size) is int and size >= 0 for size in sizes), "a shape")
    return tuple(sizes)
