"""ONNX's Einsum, as sums of products of two operands at a time, from left to right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selfdual.errors import InputError
from selfdual.graph.products import Dense
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder


class _Term(NamedTuple):
    signals: Signals
    labels: list[str]  # a letter for each axis; those of an ellipsis are numbered from its end

    def along(self, labels: Sequence[str]) -> Signals:
        """With these axes. A repeated label takes a diagonal, and one that it lacks has size 1."""
        sizes = dict(zip(self.labels, self.signals.shape, strict=True))
        grid = np.indices([sizes.get(label, 1) for label in labels], sparse=True)
        index = tuple(grid[labels.index(label)] for label in self.labels)
        return np.reshape(self.signals[index], [each.size for each in grid])


def einsum(net: Builder, *operands: Signals, equation: str) -> Signals:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if len(texts := left.split(",")) != len(operands):
        raise InputError(f"Its equation '{equation}' is not for {len(operands)} operand(s).")
    terms = [_Term(x, _labels(text, x.ndim)) for x, text in zip(operands, texts, strict=True)]
    every = [label for term in terms for label in term.labels]
    if not arrow:
        right = "..." + "".join(sorted(e for e in every if e.isalpha() and every.count(e) == 1))
    dotted = len({label for label in every if not label.isalpha()}) * ("..." in right)
    output = _labels(right, len(right.replace("...", "")) + dotted)

    for i, term in enumerate(terms):  # what one operand alone has is summed before any product
        others = (other for other in terms if other is not term)
        terms[i] = _contracted(net, [term], output, *(other.labels for other in others))
    result, *rest = terms
    while rest:
        result = _contracted(net, [result, rest.pop(0)], output, *(each.labels for each in rest))
    return result.along(output)


def _labels(text: str, rank: int) -> list[str]:
    before, dots, after = text.partition("...")
    count = (rank - len(before + after)) * bool(dots)
    if len(labels := [*before, *map(str, reversed(range(count))), *after]) != rank:
        raise InputError(f"Its equation has '{text}' for an operand of {rank} axes.")
    return labels


def _contracted(net: Builder, terms: list[_Term], *needed: list[str]) -> _Term:
    """One term or the product of two, summed over the axes that are not needed any more."""
    labels = list(dict.fromkeys(label for term in terms for label in term.labels))
    kept = [label for label in labels if any(label in each for each in needed)]
    summed = [label for label in labels if label not in kept]
    aligned, cut = [term.along(kept + summed) for term in terms], len(kept)
    inner = np.broadcast_shapes(*(x.shape[cut:] for x in aligned))
    a, *b = (np.broadcast_to(x, x.shape[:cut] + inner).reshape(*x.shape[:cut], -1) for x in aligned)
    return _Term(net.sum_of_products(Dense(), a, b[0]) if b else net.sum(a), kept)
