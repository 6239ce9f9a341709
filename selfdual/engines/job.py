"""What an engine is asked to do, and what it returns. All values are words, flat and in order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.chip import Chip
from selfdual.graph.arrays import Indices
from selfdual.graph.formats import Link
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Format
from selfdual.netlist.netlist import Netlist
from selfdual.rules.losses import Evaluator, Loss, given
from selfdual.rules.program import Program
from selfdual.rules.updates import Optimiser
from selfdual.timing.hazards import Hazard
from selfdual.timing.schedule import Schedule
from selfdual.timing.storage import Stored

type Overflows = NDArray[np.int64]

NO_LOSS = Loss(given.rule, weight=0.0)


@dataclass(frozen=True, eq=False)
class Job:
    """A run of some samples, with the parameters held."""

    chip: Chip
    parameters: Words
    inputs: Words  # (sample, input)
    targets: Words  # (sample, output)
    evaluator: Evaluator | None  # None for the forward wave alone
    interval: int | None = None  # None for one sample at a time
    probes: Indices = field(default_factory=lambda: np.empty(0, np.int32))  # inlets to record
    first_sample: int = 0  # the running number that keys its random draws
    skipped: int = 0  # how many samples have gone by since the parameters were loaded


@dataclass(frozen=True, eq=False)
class Trace:
    """What a run did. After a hazard there is no result, and only the hazard is to be trusted."""

    schedule: Schedule  # of the circuit, or of a sample of it
    outputs: Words  # (sample, output)
    input_gradients: Words  # (sample, input)
    parameter_gradients: Words  # summed over the samples
    probed: Words  # (sample, probe); 0 on a link that the run does not use
    overflows: Overflows  # by layer
    stored: Stored
    hazard: Hazard | None


class Update(NamedTuple):
    """How one parameter tensor learns."""

    name: str
    parameters: slice
    layer: int
    program: Program | None  # None for plain SGD
    formats: Link  # of the weights, and of a sample's gradients


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """Training: the parameters change after every `batch` samples, and after the last."""

    chip: Chip
    evaluator: Evaluator
    optimiser: Optimiser = field(default_factory=Optimiser)
    batch: int = 1
    learns: bool = True  # if not, only the outputs are wanted
    samples: int | None = None  # about how many it will be given in all, if that is known
    may_go_on: bool = False  # in a longer run, so that no last bit may depend on `samples`

    @cached_property
    def updates(self) -> list[Update]:
        netlist, optimiser = self.chip.netlist, self.optimiser
        layers = netlist.parameter_layers
        l1, l2 = (strengths(each, netlist) for each in (optimiser.l1, optimiser.l2))
        general = optimiser.state or optimiser.rule or self.chip.hardware.imperfections.update_noise
        named = {text: netlist.parameters_matching(text) for text in optimiser.regulariser}
        fixed, updates = isinstance(self.chip.arithmetic, Fixed), []
        for name, (own, link) in zip(layers, self.chip.terminals(Basic.parameter), strict=True):
            if self.learns and name not in netlist.frozen and own.stop > own.start:
                patterns = [text for text, names in named.items() if name in names]
                plain = not (general or l1[name] or l2[name] or patterns)
                program = None if plain else optimiser.program(l1[name], l2[name], patterns, fixed)
                updates.append(Update(name, own, netlist.layers[layers[name]], program, link))
        return updates


@dataclass(eq=False)
class Learned:
    """All that training changes."""

    parameters: Words
    state: Words  # (name in Optimiser.state, parameter); in fixed point, in the WIDEST format
    samples: int = 0


# Trains on the rows of (inputs, targets) given by an order, changing `Learned` in place.
# Returns each sample's outputs as the chip gave them, and the overflows by layer.
type Trainer = Callable[[Learned, Words, Words, NDArray[np.int64]], tuple[Words, Overflows]]


class Evaluated(NamedTuple):
    """How the evaluator treats one output."""

    own: slice  # among the flat outputs
    loss: Loss
    format: Format  # of its gradients
    limits: tuple[Words, Words] | None


def evaluated(chip: Chip, evaluator: Evaluator) -> dict[str, Evaluated]:
    spans = zip(chip.netlist.outputs, chip.terminals(Basic.output), strict=True)
    return {
        name: Evaluated(
            own,
            loss := evaluator.get(name, NO_LOSS),
            link.backward,
            chip.limits(name, loss) if own.stop > own.start else None,
        )
        for name, (own, link) in spans
    }


def strengths(setting: float | dict[str, float], netlist: Netlist) -> dict[str, float]:
    """A regulariser's strength for each parameter."""
    if not isinstance(setting, dict):
        return dict.fromkeys(netlist.parameters, setting)
    found = dict.fromkeys(netlist.parameters, 0.0)
    for pattern, strength in setting.items():
        found |= dict.fromkeys(netlist.parameters_matching(pattern), strength)
    return found
