"""Networks and circuits from whatever users name."""

import logging
import os
from os import PathLike
from typing import Any

from selfdual.describe import load as describing
from selfdual.engines.chip import check_seed
from selfdual.errors import InputError
from selfdual.files import FilePath
from selfdual.hardware.settings import Hardware, HardwareSource
from selfdual.learning import saved
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule
from selfdual.wiring import constructions
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.pruning import Pruning

type Network = describing.NetworkSource


def load(
    network: Network, activation: str | Rule | None = None, seed: int = 0, **options: Any
) -> Netlist:
    """A network from anything that commands take as NETWORK, or from a module or a builder.

    Args:
        activation: the converter of `chain` and of layer sizes; by default tanh.
        seed: draws the weights of layer sizes and of a module that is made here.
        input_shape: one sample's shape, or those by input, where the network leaves it open.
        example: a batch of inputs, for a PyTorch module.
        trainable: name patterns of the only parameters that are to train.
    """
    check_seed(seed)
    if isinstance(network, str | PathLike) and _is_saved_run(network):
        run = saved.read(network)
        if not run.finished:
            logging.getLogger("selfdual").warning(
                f"The run {network} stopped early, after {run.progress.learned.samples:,} samples."
            )
        network = run.network
    return describing.load(network, activation, seed, **options)


def _is_saved_run(name: FilePath) -> bool:
    """Layer sizes stay layer sizes, even if a run was saved under that name: it is ./64-32-10."""
    sizes = isinstance(name, str) and name.replace("-", "").isdecimal() and "-" in name
    return not sizes and os.path.isfile(saved.file_of(name))  # noqa: PTH113 (it never raises)


def wire(
    network: Network, construction: str = "self-dual", prune: bool | Pruning = False
) -> Circuit:
    """Build the circuit that makes a network trainable.

    With `prune`, backward hardware is left out where no loss lies downstream or no trainable
    parameter upstream; a `Pruning` names the outputs with losses and the wanted input gradients.
    """
    return constructions.wire(load(network), construction, prune)


def chip_settings(
    netlist: Netlist, hardware: HardwareSource, seed: int | None
) -> tuple[Hardware, int]:
    """What is not given is as the network was trained, or else ideal and 0."""
    recipe = netlist.recipe
    if seed is None:
        seed = recipe.seed if recipe else 0
    return recipe.hardware if recipe and hardware is None else Hardware.of(hardware), seed


def circuit_of(
    network: Network | Circuit, construction: str | None, seed: int, prune: bool = False
) -> Circuit:
    """A circuit as it is, or a network wired (by default as it was trained, or self-dual)."""
    if not isinstance(network, Circuit):
        netlist = load(network, seed=seed)
        usual = netlist.recipe.construction if netlist.recipe else "self-dual"
        return wire(netlist, construction or usual, prune)
    if construction not in (None, network.construction):
        raise InputError(
            f"The circuit is already wired as {network.construction}, not {construction}."
        )
    return network
