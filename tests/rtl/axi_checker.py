"""Run by cocotb inside the simulator: cocotbext-axi drives and reads the streams."""

import json
import random
from itertools import count
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource


@cocotb.test(timeout_time=100_000, timeout_unit="step")
async def the_answers_come_whole_under_stalls(chip):
    sent, expected = json.loads(Path("packets.json").read_text("utf-8"))
    Clock(chip.clk, 2, "step").start()
    source, sink = (
        kind(AxiStreamBus.from_prefix(chip, side), chip.clk, chip.reset, byte_lanes=1)
        for kind, side in ((AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis"))
    )
    for seed, end in enumerate((source, sink)):
        rng = random.Random(seed)
        end.set_pause_generator(draw() < 0.5 for draw in (rng.random,) for _ in count())
    chip.reset.value = 1
    await ClockCycles(chip.clk, 4)
    chip.reset.value = 0
    for packet in sent:
        await source.send(packet)
    assert [list((await sink.recv()).tdata) for _ in expected] == expected
    assert not chip.error.value
