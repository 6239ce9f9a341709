"""The signals on links, as arrays and as CSV."""

import csv
import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.errors import InputError
from selfdual.files import FilePath, replacing
from selfdual.graph.arrays import Floats, Indices, size_of
from selfdual.timing.schedule import HELD, NEVER
from selfdual.views.recording import Patterns, Recording, chosen_inlets
from selfdual.views.tables import csv_row
from selfdual.wiring.circuit import Circuit

ALL_LINKS_UP_TO = 50_000
MOST_LINKS = 500_000
VALUES_AT_ONCE = 2**17


class Waveform(NamedTuple):
    """One direction of one link, with an entry for each sample. A held value's ticks are −1."""

    sent: NDArray[np.int64]
    arrival: NDArray[np.int64]
    values: Floats


def traced_inlets(circuit: Circuit, signals: Patterns) -> Indices:
    """With no pattern: all of a small circuit, and the inputs and outputs of a large one."""
    chosen = chosen_inlets(circuit, signals)
    if not signals and circuit.links > ALL_LINKS_UP_TO:
        netlist = circuit.netlist
        edge = netlist.source < size_of(netlist.inputs)
        edge[netlist.links_into(netlist.output_elements)] = True
        inlets = np.concatenate([circuit.forward_inlet[edge], circuit.backward_inlet[edge]])
        return np.sort(inlets[inlets >= 0])
    inlets = np.flatnonzero(chosen).astype(np.int32)
    if (links := np.count_nonzero(circuit.links_of(inlets) == inlets)) > MOST_LINKS:
        raise InputError(
            f"Those signals are {links:,} links, and a trace has room for {MOST_LINKS:,}. "
            "Give narrower patterns."
        )
    return inlets


class Traces:
    """The chosen links of a run, without those that it does not use."""

    def __init__(self, recording: Recording, signals: Patterns) -> None:
        circuit, schedule = recording.circuit, recording.schedule
        inlets = traced_inlets(circuit, signals)
        if not signals and len(inlets) < len(circuit.source):
            logging.getLogger("selfdual").warning(
                f"Of {circuit.links:,} links, only the inputs' and outputs' are traced. "
                "Choose signals by name for others."
            )
        inlets = inlets[schedule.arrival[circuit.source[inlets]] != NEVER]
        sent = schedule.sent[circuit.source[inlets]]
        self.recording, self.inlets = recording, inlets[np.argsort(sent, kind="stable")]
        self.sent = schedule.sent[circuit.source[self.inlets]].astype(np.int64)
        self.arrival = schedule.arrival[circuit.source[self.inlets]].astype(np.int64)
        self.links = [circuit.link_name(inlet) for inlet in self.inlets.tolist()]
        self.roles = [str(circuit.reader(inlet)[1].role) for inlet in self.inlets.tolist()]

    def pieces(self) -> Iterator[tuple[NDArray[np.int64], Floats]]:
        """Some samples' numbers and their values, few enough that memory stays level."""
        recording, step = self.recording, 1 + VALUES_AT_ONCE // max(len(self.inlets), 1)
        assert recording.values
        for start in range(0, recording.samples, step):
            stop = min(start + step, recording.samples)
            yield np.arange(start, stop), recording.values(self.inlets, slice(start, stop))

    def arrays(self) -> dict[str, dict[str, Waveform]]:
        """By link and by role."""
        values = np.concatenate([values for _, values in self.pieces()])
        shifts = np.arange(len(values)) * self.recording.interval
        found: dict[str, dict[str, Waveform]] = {}
        for i, (link, role) in enumerate(zip(self.links, self.roles, strict=True)):
            late = shifts * (self.sent[i] != HELD)
            whole = self.sent[i] + late, self.arrival[i] + late, values[:, i]
            arrived = whole[1] <= self.recording.last_tick
            found.setdefault(link, {})[role] = Waveform(*(each[arrived] for each in whole))
        return found

    def write_csv(self, path: FilePath) -> None:
        """A row for each signal that arrived. A held value has one, with no sample or ticks."""
        ticks = self.sent.tolist(), self.arrival.tolist()
        columns = list(zip(csv_row(self.links), self.roles, *ticks, strict=True))
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(("sample", "link", "role", "sent", "arrival", "value"))
            for samples, values in self.pieces():
                for sample, row in zip(samples.tolist(), values, strict=True):
                    late = sample * self.recording.interval
                    for (link, role, sent, arrival), value in zip(
                        columns, row.tolist(), strict=True
                    ):
                        if sent == HELD and not sample:
                            writer.writerow(("", link, role, "", "", value))
                        elif sent != HELD and arrival + late <= self.recording.last_tick:
                            writer.writerow(
                                (sample, link, role, sent + late, arrival + late, value)
                            )
