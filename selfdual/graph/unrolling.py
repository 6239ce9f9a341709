"""A feed's entries one by one, for the few readers that can afford them."""

import math
from typing import Any

import numpy as np

from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Feed


def factors(feed: Feed) -> list[Indices]:
    """The signals that the products read, in their group's shape. Padding has one of the others."""
    assert feed.products
    shape, places, found = feed.products.group.shape, _places(feed), []
    for operand, index in zip(feed.operands, feed.every_index(), strict=False):
        numbers = operand.numbers()
        found.append(np.full(shape, numbers.flat[0] if numbers.size else 0, np.int32))
        found[-1].reshape(-1)[places] = numbers[index]
    return found


def terms(feed: Feed) -> tuple[Indices, Any]:
    """Adder by adder, the signals or the products' places; and how many each has, or all have."""
    size, lengths = math.prod(feed.result), feed.lengths
    if feed.products:
        found = _places(feed)
    else:
        found = feed.operands[0].numbers()
        found = found[feed.every_index()[0]] if feed.listed else found
    found = np.broadcast_to(found, lengths).ravel()
    if not feed.listed and lengths[:-1] == feed.result[:-1]:
        return _picked(feed, found, len(found) // max(size, 1))
    into = np.ravel_multi_index(feed.every_index()[-1], feed.result).ravel()
    return _picked(feed, found[np.argsort(into, kind="stable")], np.bincount(into, minlength=size))


def read_by(feed: Feed, element: int) -> list[Indices]:
    """For each operand, the signals that one of the node's elements gets through this feed."""
    place = element if feed.picks is None else feed.picks.flat[element]
    entries = [
        np.flatnonzero(feed.indexes(axis, np.arange(length))[-1] == index)
        for axis, (length, index) in enumerate(
            zip(feed.lengths, np.unravel_index(place, feed.result), strict=True)
        )
    ]
    by_axis = [feed.indexes(axis, own) for axis, own in enumerate(np.ix_(*entries))]
    return [
        np.ravel(operand.at([each[side] for each in by_axis]))
        for side, operand in enumerate(feed.operands)
    ]


def _picked(feed: Feed, found: Indices, counts: Any) -> tuple[Indices, Any]:
    if feed.picks is None:
        return found, counts
    every, picks = np.broadcast_to(counts, math.prod(feed.result)), feed.picks.ravel()
    own = every[picks]
    return found[np.arange(own.sum()) + np.repeat(every.cumsum()[picks] - own.cumsum(), own)], own


def _places(feed: Feed) -> Indices:
    assert feed.products
    places = np.zeros((), np.int32)
    for own in feed.products.places:
        places = np.add.outer(places, own.astype(np.int32))
    return places
