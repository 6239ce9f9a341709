"""`Session`: placeholders and variables as a graph, run on simulated hardware."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from selfdual.api.run import Run
from selfdual.api.simulation import simulate
from selfdual.describe.elaboration import Elaboration, leaves, ordered, rebuilt
from selfdual.describe.signal import Placeholder, Signal
from selfdual.errors import InputError
from selfdual.graph.arrays import finite
from selfdual.hardware.settings import Hardware, HardwareSource


class Session:
    """Runs forward waves. `last_run` is the latest one, with its steps, ticks and timeline."""

    def __init__(
        self, hardware: HardwareSource = None, engine: str = "auto", seed: int = 0
    ) -> None:
        self.hardware, self.engine, self.seed = Hardware.of(hardware), engine, seed
        self.last_run: Run | None = None

    def run(self, operation: Any, feed_dict: Mapping[Signal, ArrayLike] | None = None) -> Any:
        """The values of a signal, or of a list, tuple or dictionary of them.

        Only what they depend on is wired and simulated, each element once. Any signal can be fed.
        If a placeholder with a shape is fed several samples along a first axis, every result has
        that axis too.
        """
        wanted, feeds = list(leaves(operation)), feed_dict or {}
        for each in (*wanted, *feeds) if wanted else [operation]:
            if not isinstance(each, Signal):
                raise InputError(f"Only signals can be fetched or fed, and {each!r} is not one.")
        needed = list(ordered(wanted, feeds))
        for each in needed:
            if isinstance(each, Placeholder) and not each.operands:
                raise InputError(f"Placeholder {each} has no value. Give it one in `feed_dict`.")
        read = {*wanted, *(operand for each in needed for operand in each.operands)}

        elaboration, inputs, several = Elaboration("graph"), {}, False
        for fed in filter(read.__contains__, feeds):
            value = finite(feeds[fed], f"The value fed to {fed}")
            declared = getattr(fed, "declared", None)
            shape = value.shape if declared is None else declared
            if shape not in (value.shape, value.shape[1:]):
                raise InputError(f"Placeholder {fed} has shape {shape}, but is fed {value.shape}.")
            several |= shape != value.shape
            inputs[elaboration.feed(fed, shape)] = value.reshape(-1, *shape)
        netlist = elaboration.build_closed(wanted)
        self.last_run = simulate(
            netlist,
            dict.fromkeys(netlist.inputs, 0.0) | inputs,
            forward_only=True,
            hardware=self.hardware,
            engine=self.engine,
            seed=self.seed,
        )
        values = self.last_run.outputs.values()
        return rebuilt(operation, (each if several else each[0] for each in values))
