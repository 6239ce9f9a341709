"""Which rows are held out. A trained network knows its rows again, in any order."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, Mask
from selfdual.hardware.draws import WORD, draw, mix

type Rows = NDArray[np.int64]

SPLIT = 2  # keeps this draw apart from others that use the seed
ROWS_HASHED = 4096  # at a time
FEWEST_TO_VALIDATE = 80  # training rows
NO_ROWS = np.empty(0, np.int64)


class SeenRows(NamedTuple):
    keys: NDArray[np.uint64]  # of all rows so far, ascending
    held: Mask
    share: float  # of the rows that were last held out


class Split(NamedTuple):
    training: Rows
    test: Rows
    seen: SeenRows
    trained_before: int  # of the held-out rows
    validation: Rows = NO_ROWS  # taken from the training rows


def split(
    inputs: Floats, classes: NDArray[np.intp], share: float, seed: int, seen: SeenRows | None = None
) -> Split:
    """Each class gives its share. A row that was `seen` stays on its side, if the share allows."""
    keys, count = row_keys(inputs), len(classes)
    seen = seen or SeenRows(keys[:0], np.empty(0, bool), share)
    was_held = np.isin(keys, seen.keys[seen.held])
    was_trained = np.isin(keys, seen.keys[~seen.held])
    new = np.flatnonzero(~(was_held | was_trained))
    wanted = held_count(count, share)
    if share == seen.share and len(new) < count:
        wanted = int(was_held.sum()) + round(share * len(new))
    if wanted == count:
        raise InputError(
            "All these rows were held out before. Give more rows, or a test share of 0."
        )
    turns = np.flatnonzero(was_held), new, np.flatnonzero(was_trained)
    held = np.zeros(count, bool)
    if wanted:
        held[np.concatenate([rows[_evenly(classes[rows], seed)] for rows in turns])[:wanted]] = True

    every, first = np.unique(np.concatenate([keys, seen.keys]), return_index=True)
    now = SeenRows(every, np.concatenate([held, seen.held])[first], share)
    return Split(np.flatnonzero(~held), np.flatnonzero(held), now, int((held & was_trained).sum()))


def validating(rows: Split, inputs: Floats, seed: int) -> Split:
    """With 3√n of the n training rows set aside, up to a fifth. They are the same in any order."""
    if (count := len(rows.training)) < FEWEST_TO_VALIDATE or not len(rows.test):
        return rows
    keys = row_keys(inputs[rows.training])
    folded = ((keys >> 32 ^ keys) & WORD).astype(np.int64)
    order = np.argsort(draw(mix(seed), folded), kind="stable")
    parts = np.split(rows.training[order], [min(round(3 * count**0.5), count // 5)])
    return rows._replace(validation=np.sort(parts[0]), training=np.sort(parts[1]))


def held_count(rows: int, share: float) -> int:
    held = max(round(share * rows), 1) if share else 0
    if held >= rows:
        raise InputError(
            f"Holding out {share:g} of {rows:,} row(s) leaves none to train on. "
            "Give more rows, or a test share of 0."
        )
    return held


def row_keys(inputs: Floats) -> NDArray[np.uint64]:
    """A hash of each row in 32-bit precision, which survives saving as text. Twins are numbered."""
    factors = np.frombuffer(hashlib.shake_128().digest(8 * inputs.shape[1]), "<u8")
    keys = np.empty(len(inputs), np.uint64)
    for start in range(0, len(inputs), ROWS_HASHED):
        with np.errstate(over="ignore"):
            block = inputs[start : start + ROWS_HASHED].astype(np.float32) + np.float32(0)
        block[np.isnan(block)] = np.nan  # which has several spellings
        keys[start : start + ROWS_HASHED] = block.view(np.uint32) @ factors
    order = np.argsort(keys, kind="stable")
    keys[order] += (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])).astype("u8")
    return keys


def _evenly(classes: NDArray[np.intp], seed: int) -> Rows:
    """All places in a random order, of which every beginning has each class's share."""
    count = len(classes)
    rows = np.random.default_rng([seed, SPLIT]).permutation(count)
    place, sizes = np.empty(count), np.bincount(classes)
    within = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    place[np.argsort(classes[rows], kind="stable")] = (within + 0.5) / np.repeat(sizes, sizes)
    return rows[np.argsort(place, kind="stable")]
