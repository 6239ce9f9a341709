"""Running a network's look-ups: from integers to the signals that enter its circuit."""

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import ModelProto, helper
from onnx.reference import ReferenceEvaluator

from selfdual.describe.onnx.evaluation import MASKED, bounded
from selfdual.errors import InputError, brief, listing
from selfdual.graph.arrays import Floats
from selfdual.graph.names import Shape
from selfdual.netlist.netlist import Netlist


def look_up(netlist: Netlist, integers: Mapping[str, np.ndarray], count: int) -> dict[str, Floats]:
    """`integers` and the results have `count` samples along their first axes."""
    look_ups = netlist.look_ups
    assert look_ups
    model, feeds = ModelProto.FromString(look_ups.model), {}
    for each in model.graph.input:
        tensor, given = each.type.tensor_type, integers[each.name]
        with np.errstate(invalid="ignore"):
            whole = given.astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        for wrong in given[whole != given][:1]:
            raise InputError(
                f"Input '{each.name}' has {wrong:g}. Give values of type {whole.dtype}."
            )
        shape = [d.dim_value for d in tensor.shape.dim]
        samples = whole.reshape(count, *look_ups.inputs[each.name])
        feeds[each.name] = [np.broadcast_to(sample, shape) for sample in samples]
    evaluator = ReferenceEvaluator(model)
    found = {name: np.empty((count, *netlist.inputs[name])) for name in look_ups.outputs}
    for i in range(count):
        try:
            with np.errstate(all="ignore"):
                results = evaluator.run(None, {name: each[i] for name, each in feeds.items()})
        except Exception as error:  # onnx raises many kinds
            raise InputError(
                f"The look-ups fail on sample {i + 1:,} of {listing(feeds)}: "
                f"{brief(error.__cause__ or error)}. Give indexes that the model's tables have."
            ) from None
        for rows, result in zip(found.values(), results, strict=True):
            rows[i] = bounded(result).reshape(rows.shape[1:])
    return found


def hides_all(entering: Mapping[str, Floats]) -> bool:
    """Whether a mask leaves some position nothing to attend to."""
    return any(x.ndim > 1 and (x <= -MASKED).all(-1).any() for x in entering.values())


def random_integers(shapes: Mapping[str, Shape]) -> Iterator[dict[str, np.ndarray]]:
    """Draws to try until one suits a model. 0 and 1 serve as tokens and as masks.

    A causal model needs its first position shown, which some masks do with 1 and some with 0.
    """
    rng = np.random.default_rng(0)
    for first, limit in ((1, 2), (0, 2), (0, 1)):
        drawn = {name: np.asarray(rng.integers(limit, size=s)) for name, s in shapes.items()}
        for each in drawn.values():
            np.atleast_1d(each)[..., 0] = first
        yield drawn
