"""What a design takes of an FPGA, noted while it is written."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from selfdual.hardware.devices import Family
from selfdual.rtl.library import Library

LUT_RAM_DEPTH = 64  # up to which a memory is cheaper in LUTs than in a block
FEW_BITS = 64  # the same for flip-flops


class Memory(NamedTuple):
    width: int
    depth: int
    style: str
    is_fixed: bool = False  # whether nothing ever writes it
    spilt: int = 0  # its highest bits, which lie in flip-flops and so save a block

    @property
    def address_bits(self) -> int:
        return bits_for(self.depth)

    @property
    def sizes(self) -> str:
        """As a module's parameters."""
        return f".WIDTH({self.width}), .DEPTH({max(self.depth, 2)}), .BITS({self.address_bits})"


@dataclass
class Usage:
    luts: float = 0  # an estimate
    flip_flops: int = 0
    dsp: int = 0
    ram_blocks: int = 0
    memory_bits: int = 0

    def add(self, other: Usage, copies: int = 1) -> None:
        for name, amount in vars(other).items():
            setattr(self, name, getattr(self, name) + copies * amount)


@dataclass
class Fabric:
    family: Family
    library: Library
    spare_dsp: float  # for converters and the evaluator; beyond these they multiply in LUTs
    few_bits: int = FEW_BITS
    usage: Usage = field(default_factory=Usage)
    streams: dict[tuple[int, bool], str] = field(
        default_factory=dict
    )  # of draws, by site and `once`

    @property
    def luts(self) -> int:
        """An iCE40's flip-flop takes a LUT's cell, unless that LUT feeds it."""
        return round(np.dot(self.family.cells, [self.usage.luts, self.usage.flip_flops]))

    def memory(
        self, width: int, depth: int, copies: int = 1, is_fixed: bool = False, style: str = ""
    ) -> Memory:
        style = style or self._style(width, depth, is_fixed)
        self.usage.add(self._usage(memory := Memory(width, depth, style, is_fixed)), copies)
        return memory

    def blank_memory(self, width: int, depth: int) -> Memory:
        """One that begins as zeros."""
        words, bits = self.family.block_shapes[0]
        spilt = width % bits if width > bits and depth <= words else 0
        if (
            self.family.has_lut_ram
            or not spilt
            or not spilt * depth <= self.few_bits < (width - spilt) * depth
        ):
            return self.memory(width, depth)
        self.memory(spilt, depth)
        return self.memory(width - spilt, depth)._replace(width=width, spilt=spilt)

    def ram(self, memory: Memory) -> str:
        """The name of its module."""
        if memory.spilt:
            low, high = (self.ram(Memory(0, 0, style)) for style in ("block", "logic"))
            return self.library.variant(
                "split_ram", "ram_split", low=low, high=high, spilt=memory.spilt
            )
        return self.library.variant("ram", f"ram_{memory.style}", style=memory.style)

    def file(self, hint: str, lines: Iterable[str]) -> str:
        """A memory's first words, as a parameter."""
        self.library.files[name := f"{self.library.name(hint)}.hex"] = lines
        return f', .FILE("{name}")'

    def _style(self, width: int, depth: int, is_fixed: bool) -> str:
        has_lut_ram = self.family.has_lut_ram
        if depth <= LUT_RAM_DEPTH and (is_fixed or has_lut_ram):
            return "logic" if is_fixed or depth <= 2 else "distributed"
        return "logic" if not has_lut_ram and width * depth <= self.few_bits else "block"

    def _blocks(self, memory: Memory, words: int, bits: int) -> int:
        """Stretches of a deep memory share a block, in parts that can be written by themselves."""
        part = 1 if memory.is_fixed else self.family.byte if bits >= 16 else bits
        return math.ceil(
            math.ceil(memory.depth / words) * math.ceil(memory.width / part) * part / bits
        )

    def _usage(self, memory: Memory) -> Usage:
        width, depth, style, is_fixed, _ = memory
        found = Usage(flip_flops=width * (1 + (style != "block")), memory_bits=width * depth)
        if style == "block":
            found.ram_blocks, rows = min(
                (self._blocks(memory, words, bits), -(-depth // words))
                for words, bits in self.family.block_shapes
            )
            found.luts = width * _choosing(rows)
        elif is_fixed:
            found.luts = width * (1 + 1.5 * (depth // 16))
        elif style == "distributed":
            rows = -(-depth // 16)
            found.luts = 6 * -(-width // 4) * rows + rows + width * _choosing(rows)
        else:
            found.luts, found.flip_flops = depth + width * _choosing(depth), width * (depth + 2)
        return found


def _choosing(count: int) -> float:
    """The LUTs that choose one bit among so many."""
    return 0.75 * count * (count > 1)


def bits_for(count: int) -> int:
    return max((count - 1).bit_length(), 1)


def hex_lines(words: Any, widths: Sequence[int]) -> Iterator[str]:
    """A line for each row of `words()`, with its first column in the lowest bits."""
    table, digits = np.asarray(words(), np.int64), -(-sum(widths) // 4)
    columns = np.repeat(np.arange(len(widths)), widths)
    shifts = np.arange(len(columns)) - np.repeat(np.cumsum(widths) - widths, widths)
    table = np.pad(table, ((0, max(2 - len(table), 0)), (0, 0)))
    for rows in np.array_split(table, 1 + table.size * max(widths) // 2**22):
        bits = np.zeros((len(rows), 4 * digits), np.uint8)
        bits[:, : len(columns)] = rows[:, columns] >> shifts & 1
        nibbles = bits.reshape(len(rows), digits, 4)[:, ::-1] @ np.array([1, 2, 4, 8], np.uint8)
        letters = np.frombuffer(b"0123456789abcdef", np.uint8)[nibbles]
        yield np.pad(letters, ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes().decode()
