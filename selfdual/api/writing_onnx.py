"""`export_onnx`: a network with its current weights, for other tools."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from selfdual.api.networks import Network, load
from selfdual.data.encoding import Scaling
from selfdual.errors import listing, notice
from selfdual.files import FilePath, replacing
from selfdual.graph.arrays import size_of, unflatten
from selfdual.graph.names import Shape
from selfdual.netlist.netlist import Netlist
from selfdual.training.trained import recipe_of
from selfdual.views.destinations import check_destination

EFFECT_ON_TRAINING_ALONE = ("backward_noise", "update_noise")


def export_onnx(network: Network, path: FilePath) -> Path:
    """Write one ONNX file. An imported model keeps its own graph; any other is made in float32."""
    check_destination(path, "model")
    content = onnx_file(load(network))
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return Path(path)


def onnx_file(netlist: Netlist) -> bytes:
    """A trained network's model takes raw rows, and answers in the data's own terms."""
    from selfdual.describe.onnx import exporting, labels, scaling  # onnx is slow to load

    model, recipe = exporting.model_of(netlist), recipe_of(netlist)
    coding, hardware = recipe.coding, recipe.hardware
    scaling.scale_inputs(model.graph, _by_tensor(coding.scaling, netlist.inputs))
    if recipe.auxiliary:
        exporting.drop_outputs(model.graph, recipe.auxiliary)
    for name, encoding in coding.outputs.items():
        if name in recipe.auxiliary:
            continue
        scaling.scale_outputs(
            model.graph, _by_tensor(encoding.scaling, {name: netlist.outputs[name]})
        )
        if encoding.classes:
            labels.set_classes(model, name, encoding.classes)
    if names := coding.columns.signal_names:
        labels.set_property(model, labels.INPUTS, json.dumps(names))

    lost = [name for name in hardware.flaws if name not in EFFECT_ON_TRAINING_ALONE]
    lost += ["fixed point"] * bool(hardware.numbers.formats)
    if lost:
        notice(f"ONNX has no form for the chip's {listing(lost)}, so its answers may differ.")
    if coding.means:
        notice("The ONNX model does not fill in missing values.")
    return bytes(model.SerializeToString())


def _by_tensor(scaling: Scaling, shapes: Mapping[str, Shape]) -> dict[str, tuple[Any, Any]]:
    """The offsets and gains of each tensor; nothing if there is no scaling."""
    offsets, gains = (
        unflatten(np.broadcast_to(each, size_of(shapes)), shapes)
        for each in (scaling.offset, scaling.gain)
    )
    return {name: (offsets[name], gains[name]) for name in shapes if scaling != Scaling()}
