"""The FPGAs that a folded design can be fitted to."""

from typing import NamedTuple


class Family(NamedTuple):
    name: str  # as the open tools have it
    factor_bits: int  # of a DSP block, with the sign
    block_shapes: tuple[tuple[int, int], ...]  # a RAM block's (words, bits)
    byte: int  # the bits under one write enable, in a wide block
    has_lut_ram: bool
    cycle: float  # the logic between two registers, in nanoseconds on an ECP5
    cells: tuple[float, float]  # for each of an ECP5's LUTs, and for each flip-flop
    routable: float  # the share of its cells that may be planned for


class Device(NamedTuple):
    family: Family
    luts: int
    dsp: int
    ram_blocks: int
    pins: int
    mhz: int  # that routing aims for
    part: tuple[str, ...]  # nextpnr's options


_ECP5_BLOCKS = (512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)
_ICE40_BLOCKS = (256, 16), (512, 8), (1024, 4), (2048, 2)
ECP5 = Family("ecp5", 18, _ECP5_BLOCKS, 9, True, cycle=6.0, cells=(1, 0), routable=0.85)
ICE40 = Family("ice40", 16, _ICE40_BLOCKS, 1, False, cycle=9.5, cells=(0.78, 0.47), routable=0.96)
# The usual placer pulls registers away from their DSP blocks, which costs a sixth of the clock.
_SLOWEST = "--speed", "6", "--placer", "static"
DEVICES = {
    "ice40-up5k": Device(ICE40, 5_280, 8, 30, 39, 30, ("--up5k", "--package", "sg48")),
    "ecp5-25f": Device(
        ECP5, 24_288, 28, 56, 197, 100, ("--25k", "--package", "CABGA256", *_SLOWEST)
    ),
    "ecp5-45f": Device(
        ECP5, 43_848, 72, 108, 203, 100, ("--45k", "--package", "CABGA381", *_SLOWEST)
    ),
    "ecp5-85f": Device(
        ECP5, 83_640, 156, 208, 205, 100, ("--85k", "--package", "CABGA381", *_SLOWEST)
    ),
}
