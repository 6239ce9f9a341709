"""The FPGAs that a folded design can be fitted to."""

from typing import NamedTuple


class Family(NamedTuple):
    name: str  # as the open tools have it
    factor_bits: int  # of a DSP block, with the sign
    block_shapes: tuple[tuple[int, int], ...]  # a RAM block's (words, bits)
    has_lut_ram: bool
    cells_a_flip_flop: float = 0


class Device(NamedTuple):
    family: Family
    luts: int
    dsp: int
    ram_blocks: int
    pins: int
    mhz: int  # that routing aims for
    part: tuple[str, ...]  # nextpnr's options


ECP5 = Family(
    "ecp5", 18, ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)), True
)
ICE40 = Family("ice40", 16, ((256, 16), (512, 8), (1024, 4), (2048, 2)), False, 0.6)
_SLOWEST = "--speed", "6"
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
