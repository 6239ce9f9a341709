"""Networks and circuits from whatever users name."""

import os
from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from selfdual.counting.counted import is_large, sampled
from selfdual.describe import load as describing
from selfdual.engines.chip import Chip, check_seed
from selfdual.engines.chip_settings import ChipOptions, ChipSettings
from selfdual.errors import InputError, notice, unknown
from selfdual.files import FilePath
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule
from selfdual.training import saved
from selfdual.training.trained import recipe_of
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.constructions import ConstructionSource
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.wired import Wiring

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
            notice(
                f"The run {network} stopped early, after {run.progress.learned.samples:,} samples."
            )
        network = run.network
    return describing.load(network, activation, seed, **options)


def _is_saved_run(name: FilePath) -> bool:
    """Layer sizes stay layer sizes, even if a run was saved under that name: it is ./64-32-10."""
    sizes = isinstance(name, str) and name.replace("-", "").isdecimal() and "-" in name
    return not sizes and os.path.isfile(saved.file_of(name))  # noqa: PTH113 (it never raises)


def wire(
    network: Network,
    construction: ConstructionSource | None = None,
    prune: bool | Pruning | None = None,
) -> Circuit:
    """Build the circuit that makes a network trainable: as it was trained, or else self-dual.

    With `prune`, backward hardware is left out where no loss lies downstream or no trainable
    parameter upstream; a `Pruning` names the outputs with losses and the wanted input gradients.
    """
    return chip_of(network, {"construction": construction, "prune": prune}).circuit


def schematic(
    network: Network | Circuit,
    path: FilePath | None = None,
    *,
    construction: ConstructionSource | None = None,
    figsize: FigureSize = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw every element and link of a small circuit, or the layers of a large one.

    `path` is a .png, .svg or .pdf file to save it in. `figsize` and `ax` are as for `Run.timeline`.
    """
    from selfdual.views.schematic import draw

    drawing, chip = Drawing(path, figsize, ax), chip_of(network, {"construction": construction})
    if not chip.wiring.built and is_large(chip.netlist, chip.hardware):
        return drawing.of(draw, [sampled(chip.wiring, chip.hardware.delay)])
    return drawing.of(draw, [chip.circuit])


def chip_of(network: Network | Circuit, options: ChipOptions) -> Chip:
    netlist = netlist_of(network, options.get("seed"))
    settings = settings_for(network, recipe_of(netlist), options)
    if isinstance(network, Circuit):
        return settings.around(Wiring.of(network))
    return settings.chip(netlist)


def netlist_of(network: Network | Circuit, seed: int | None) -> Netlist:
    return network.netlist if isinstance(network, Circuit) else load(network, seed=seed or 0)


def settings_for[S: ChipSettings](
    network: Network | Circuit, usual: S, options: ChipOptions, placing: bool = False
) -> S:
    """The `usual` settings with the options changed. A circuit stays as it was wired."""
    if not isinstance(network, Circuit):
        return usual.with_chip(options, placing)
    wired = usual.with_chip(
        {"construction": network.construction, "prune": network.pruning or False}
    )
    settings = wired.with_chip(options, placing)
    if (settings.construction, settings.pruning) != (wired.construction, wired.pruning):
        raise InputError(
            f"The circuit is already wired as {network.title}, not as these options ask. "
            "Leave them out, or wire it again."
        )
    return settings


def sorted_options(options: Mapping[str, Any], *kinds: Any) -> list[Any]:
    """A call's keywords, shared out among the typed dictionaries that list them."""
    known = [name for kind in kinds for name in kind.__annotations__]
    for stranger in options.keys() - set(known):
        raise unknown("option", stranger, known)
    return [
        {name: options[name] for name in kind.__annotations__ if name in options} for kind in kinds
    ]
