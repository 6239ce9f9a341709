"""Layers and blocks that repeat, told by names that differ only in their numbers."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby

from selfdual.graph.names import Namespace

NUMBER = re.compile(r"(\d{1,9})")
BLOCK = re.compile(r"(.*?(?:^|[./]))(\d{1,9})([./].+)", re.DOTALL)  # as in encoder.3.query


def alike_layers(figures: Mapping[str, Hashable]) -> dict[str, list[str]]:
    """The layers in sets with equal figures, each under a name such as `block.0–11.query`."""
    found = defaultdict(list)
    for layer, own in figures.items():
        found[tuple(NUMBER.split(layer)[::2]), own].append(layer)
    fresh = Namespace(primed=True).fresh
    return {fresh(_common_name(layers)): layers for layers in found.values()}


def repeated_blocks(layers: Sequence[str]) -> list[tuple[str, list[str]]]:
    """In order, each run of like blocks with its layers; a layer in no block stands alone."""
    blocks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for layer in layers:
        parts = BLOCK.fullmatch(layer)
        blocks[(parts[1], parts[2]) if parts else (layer, "")].append(layer)

    def make_up(block: tuple[str, str]) -> tuple[str, set[str]]:
        return block[0], {layer.removeprefix("".join(block)) for layer in blocks[block]}

    runs = (list(run) for _, run in groupby(blocks, make_up))
    return [
        (_common_name(list(map("".join, run))), [each for block in run for each in blocks[block]])
        for run in runs
    ]


def _common_name(names: Sequence[str]) -> str:
    parts = zip(*map(NUMBER.split, names), strict=True)
    return "".join(own[0] if len(set(own)) == 1 else _ranges(own) for own in parts)


def _ranges(texts: Sequence[str]) -> str:
    numbers = enumerate(sorted(set(map(int, texts))))
    runs = ([n for _, n in run] for _, run in groupby(numbers, lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
