"""Single elements of a large circuit, and the latest of their neighbours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from selfdual.counting.specimens import Operand
from selfdual.counting.survey import BRANCHES, GROUPS, OWN, PRODUCTS
from selfdual.counting.waves import Entries, Waves
from selfdual.graph.compact import at, table_of, to_feed
from selfdual.graph.names import indexed
from selfdual.graph.nodes import Basic, Feed


class Element(NamedTuple):
    """A product goes by its adder's place. An adder is met by way of one of its terms."""

    group: int
    place: int
    feed: Feed | None = None
    entry: tuple[int, ...] = ()


class Choice(NamedTuple):
    """A neighbour, and the port that it has among so many like ones."""

    element: Element
    port: int = 0
    ports: int = 1
    side: int = 0  # the neighbour's operand, if it is a reader


class Neighbours:
    """Ties are broken as an unrolled circuit's numbering breaks them."""

    def __init__(self, waves: Waves) -> None:
        self.waves, self.survey = waves, waves.survey
        self._reading = self.survey.reading()

    def name(self, element: Element) -> str:
        group, feed = self.survey.groups[element.group], element.feed
        is_product = feed and element.group % GROUPS == PRODUCTS
        place = _product_places(feed, element.entry) if feed and is_product else element.place
        return indexed(group.name, group.shape, int(place))

    def ticks(self, element: Element) -> tuple[list[Operand], int]:
        """Its operands, or one that stands for an adder's terms; and when its gradient arrives."""
        waves, (number, which) = self.waves, divmod(element.group, GROUPS)
        index = self._index(element)
        if which == BRANCHES:
            x, gradient = waves.branched(number), waves.last_gradient[number]
        elif self.survey.groups[element.group].part is Basic.adder:
            x, gradient = waves.summed(number), waves.gradient[number]
        else:
            entries = self._entries(number, *self._entry(element))
            return entries.operands, int(entries.gradient)
        return [Operand(x.sender, at(x.arrival, index), at(x.returning, index))], at(
            gradient, index
        )

    def sender(self, element: Element, side: int) -> Choice:
        """Of an operand; for an adder, of its latest term."""
        number, which = divmod(element.group, GROUPS)
        if which == BRANCHES:
            return Choice(Element(GROUPS * number + OWN, element.place))
        port, ports = 0, 1
        if self.survey.groups[element.group].part is Basic.adder:
            terms = self._terms(element)
            port, ports = int(terms[:, 0].argmax()), len(terms)
            feed = self.survey.nodes[number].feeds[terms[port, 2]]
            entry = tuple(map(int, np.unravel_index(terms[port, 3], feed.lengths)))
            if feed.products:
                return Choice(
                    Element(GROUPS * number + PRODUCTS, element.place, feed, entry), port, ports
                )
        else:
            feed, entry = self._entry(element)
        index, operand = _indexes(feed, entry)[side], feed.operands[side]
        group = int(at(self.survey.senders.read(operand), index))
        place = int(operand.at(index)) - self.survey.nodes[group // GROUPS].start
        return Choice(Element(group, place), port, ports)

    def port_of_term(self, adder: Element) -> tuple[int, int]:
        """Of the term by which it was met, and how many it has."""
        assert adder.feed
        terms, feeds = self._terms(adder), self.survey.nodes[adder.group // GROUPS].feeds
        own = feeds.index(adder.feed), np.ravel_multi_index(adder.entry, adder.feed.lengths)
        return int((terms[:, 2:] == own).all(axis=1).argmax()), len(terms)

    def reader(self, element: Element) -> Choice:
        """The one whose gradient comes last, among those that return one."""
        number, which = divmod(element.group, GROUPS)
        if which == PRODUCTS:
            return Choice(element._replace(group=GROUPS * number + OWN))
        if which == OWN and at(self.survey.readers[number], self._index(element)) > 1:
            return Choice(Element(GROUPS * number + BRANCHES, element.place))
        signal = self.survey.nodes[number].start + element.place
        found = [
            (reader, feed, side, _entries_at(feed, side, index))
            for reader, feed, side in self._reading[number]
            for index in feed.operands[side].find(signal)
        ]
        links = np.concatenate([self._links(i, *each) for i, each in enumerate(found)])
        links = links[links[:, 0] >= 0]
        links = links[np.lexsort(links[:, :0:-1].T)]
        _, *_, group, _, side, which, place, flat = links[
            port := int(links[:, 0].argmax())
        ].tolist()
        feed = found[which][1]
        entry = tuple(map(int, np.unravel_index(flat, feed.lengths)))
        return Choice(Element(group, place, feed, entry), port, len(links), side)

    def _links(self, which: int, number: int, feed: Feed, side: int, entry: Sequence[Any]) -> Any:
        """A row for each: its gradient's tick, what orders it, and what finds it again."""
        node, group = (
            self.survey.nodes[number],
            GROUPS * number + (PRODUCTS if feed.products else OWN),
        )
        places = np.ravel_multi_index(_indexes(feed, entry)[-1], feed.result)
        if feed.picks is not None:
            own = to_feed(np.arange(node.size).reshape(node.group.shape), node, feed)
            places = np.broadcast_to(own, feed.result).ravel()[places]
        return table_of(
            self.waves.returned(self._entries(number, feed, entry), side),
            *self.survey.groups[group].position,
            group,
            _product_places(feed, entry) if feed.products else places,
            side,
            which,
            places,
            np.ravel_multi_index(entry, feed.lengths),
        )

    def _terms(self, adder: Element) -> Any:
        """In the order of its ports, each term's arrival, return, feed and entry."""
        number, tables = adder.group // GROUPS, []
        for i, feed in enumerate(self.survey.nodes[number].feeds):
            if self.survey.graph.feeds_back(feed):
                continue
            place = adder.place if feed.picks is None else feed.picks.flat[adder.place]
            entry = _entries_at(feed, -1, np.unravel_index(place, feed.result))
            term = self.waves.result(self._entries(number, feed, entry))
            tables.append(table_of(*term[1:], i, np.ravel_multi_index(entry, feed.lengths)))
        terms = np.concatenate(tables)
        return terms[np.argsort(-terms[:, 1], kind="stable")]

    def _entry(self, element: Element) -> tuple[Feed, tuple[int, ...]]:
        if element.feed:
            return element.feed, element.entry
        return self.survey.nodes[element.group // GROUPS].feeds[0], self._index(element)

    def _index(self, element: Element) -> Any:
        return np.unravel_index(
            element.place, self.survey.nodes[element.group // GROUPS].group.shape
        )

    def _entries(self, number: int, feed: Feed, entry: Sequence[Any]) -> Entries:
        sides = zip(self.waves.sides(number, feed), _indexes(feed, entry), strict=True)
        return self.waves.entries(number, feed, [[at(x, i) for x in side] for side, i in sides])


def _indexes(feed: Feed, entry: Sequence[Any]) -> list[tuple[Any, ...]]:
    by_axis = [feed.indexes(axis, each) for axis, each in enumerate(entry)]
    return [tuple(each[side] for each in by_axis) for side in range(len(feed.shapes))]


def _entries_at(feed: Feed, side: int, index: Sequence[Any]) -> tuple[Any, ...]:
    """All entries that have this index on one side, axis by axis."""
    chosen = [
        np.flatnonzero(feed.listed[axis][side] == i)
        if axis in feed.listed
        else [i]
        if feed.shapes[side][axis] > 1
        else np.arange(length)
        for axis, (i, length) in enumerate(zip(index, feed.lengths, strict=True))
    ]
    return np.ix_(*chosen)


def _product_places(feed: Feed, entry: Sequence[Any]) -> Any:
    assert feed.products
    return sum(places[each] for places, each in zip(feed.products.places, entry, strict=True))
