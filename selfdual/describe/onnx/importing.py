"""An ONNX model as a netlist for one sample, checked against ONNX's reference evaluator."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from google.protobuf.message import EncodeError
from onnx import ModelProto, helper

from selfdual.describe.onnx import graph as graphs, labels, protos, quantisers
from selfdual.describe.onnx.batching import LARGEST_BATCH_RUN, Batching, batchings, rebatched
from selfdual.describe.onnx.evaluation import Tensors
from selfdual.describe.onnx.graph import Plain
from selfdual.describe.onnx.looking_up import look_up, random_integers
from selfdual.describe.onnx.quantised import code_inputs
from selfdual.describe.onnx.reference import all_tensors
from selfdual.describe.onnx.roles import not_parameters
from selfdual.describe.onnx.scaling import scales_itself, scaling_tensors
from selfdual.describe.onnx.translation import Translation
from selfdual.describe.operations import is_signals
from selfdual.describe.shapes import InputShapes
from selfdual.errors import InputError, brief, listing
from selfdual.graph.values import evaluate
from selfdual.netlist.builder import Builder
from selfdual.netlist.limits import MOST_LINKS
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.structure import MADE_FOR_EACH_KEPT

TOLERANCE = 1e-5  # of an output's scale; the evaluator works some operators in 32 bits
NO_BATCH = "The first axis is not a batch, so one sample is a whole input tensor."
UNCHECKED = "It is so large that its import was not compared with the model's own outputs."


def import_model(
    original: ModelProto,
    name: str,
    input_shape: InputShapes | None = None,
    declared: Mapping[str, bool] | None = None,
) -> Netlist:
    """`declared` says which tensors are parameters and whether each trains, if that is known.

    The model may be changed into an equivalent one.
    """
    notes: list[str] = []
    try:
        original = graphs.prepare(original)
        plain = graphs.plain(original, declared, notes)
        classes = labels.classes_in(original, protos.output_names(plain.model.graph))
        input_names = labels.input_names_in(original)
        statistics = not_parameters(original.graph) | scaling_tensors(original.graph)
        scaled = scales_itself(original.graph) or bool(plain.outside or code_inputs(original.graph))
        blueprint = None
        with suppress(EncodeError):  # beyond 2 GB
            blueprint = original.SerializeToString()
        del original  # its weights take as much memory again
        netlist = _first_that_fits(plain, name, batchings(plain.model, input_shape))
    except InputError as error:
        raise InputError(f"Cannot import {name}. {error}") from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot import {name}. It is damaged ({brief(error)}). Export it again."
        ) from error
    return replace(
        netlist,
        frozen=netlist.frozen | statistics.intersection(netlist.parameters),
        classes=classes,
        input_names=input_names,
        scales_itself=scaled,
        notes=(*notes, *netlist.notes, *_notes_on_look_ups(plain, netlist)),
        blueprint=blueprint,
    )


def _notes_on_look_ups(plain: Plain, netlist: Netlist) -> Iterator[str]:
    if not (look_ups := netlist.look_ups):
        return
    entering = listing(f"{name} {netlist.inputs[name]}" for name in look_ups.outputs)
    yield (
        f"Look-ups and masks are worked out from {listing(look_ups.inputs)} outside the circuit, "
        f"and enter over input links: {entering}."
    ) + f" These tables are not counted or trained: {listing(plain.tables)}." * bool(plain.tables)
    if plain.tied:
        yield (
            f"Tied to a layer, and now untied: {listing(plain.tied)}. The layer is counted and "
            "trained, by its own gradient alone; the look-ups keep a copy as it was imported."
        )


def _first_that_fits(plain: Plain, name: str, choices: list[Batching]) -> Netlist:
    errors = []
    for batching in choices:
        try:
            netlist = _checked(plain, name, batching)
        except InputError as error:
            errors.append(str(error))
        else:
            notes = [NO_BATCH] * bool(errors and not batching.batched)
            return replace(netlist, notes=(*notes, *netlist.notes))
    raise InputError(errors[-1 if choices[0].batch in range(LARGEST_BATCH_RUN + 1) else 0])


def _checked(plain: Plain, name: str, batching: Batching) -> Netlist:
    netlist = _netlist(_wired(plain, name, batching))
    if _is_too_big_to_run(netlist):
        return replace(netlist, notes=(UNCHECKED,))
    count = batching.wired if batching.wired > 1 or batching.batch == 1 else 2
    feeds, expected = _reference(rebatched(plain, batching, count), batching, count)
    for each in plain.model.graph.output:
        first = [d.dim_value for d in each.type.tensor_type.shape.dim[:1] if d.dim_value > 0]
        if (
            expected[each.name].size != count * math.prod(netlist.outputs[each.name])
            or (count > 1 and expected[each.name].shape[:1] != (count,))
            or (count != (batching.batch or count) and first not in ([], [batching.batch]))
        ):
            raise _mixes_samples(each.name)
    if not _differing(netlist, batching, feeds, expected, count):
        return netlist

    # Now every node's result is made an output, to find where it begins.
    translation = _wired(plain, name, batching, keep=True)
    makers = {name: node for node in plain.model.graph.node for name in node.output}
    for tensor in makers.keys() - netlist.outputs.keys():
        value, wanted = (each.get(tensor, np.empty(0)) for each in (translation.values, expected))
        by_sample = count == 1 or wanted.shape[:1] == (count,)
        if by_sample and is_signals(value) and value.size * count == wanted.size * batching.wired:
            translation.net.output(tensor, value.reshape(batching.wired, -1)[0])
    wrong = _differing(_netlist(translation), batching, feeds, expected, count)
    node = next(makers[tensor] for tensor in makers if tensor in wrong)
    raise InputError(
        f"On a random sample, its node '{protos.label(node)}' ({node.op_type}) differs from "
        "ONNX's reference evaluator. Either it mixes the samples of a batch, which hardware "
        "sees one at a time, or the two read it differently. Export it without that node, or "
        "describe it as a Module."
    )


def _wired(plain: Plain, name: str, batching: Batching, keep: bool = False) -> Translation:
    translation = Translation(rebatched(plain, batching, batching.wired), Builder(name))
    for each in plain.model.graph.input:
        batch = (batching.wired,) * (each.name in batching.batched)
        kind = each.type.tensor_type.elem_type
        translation.input(each.name, kind, batching.shapes[each.name], batch)
    for output, signals in translation.run(keep).items():
        if not signals.size:
            raise InputError(f"Its output '{output}' is empty.")
        has_batch = bool(batching.batched) and signals.shape[:1] == (batching.wired,)
        if batching.wired > 1 and not has_batch:
            raise _mixes_samples(output)
        translation.net.output(output, signals[0, ...] if has_batch else signals)
    return translation


def _netlist(translation: Translation) -> Netlist:
    look_ups = translation.recording.look_ups(translation.plain.tied)
    return replace(translation.net.netlist(), look_ups=look_ups)


def _is_too_big_to_run(netlist: Netlist) -> bool:
    """On any machine. The links are counted only if a quick bound leaves it open."""
    graph = netlist.structure.graph
    if graph.links_made // MADE_FOR_EACH_KEPT > MOST_LINKS:
        return True
    return 2 * graph.links_made > MOST_LINKS and graph.size.links > MOST_LINKS


def _differing(
    netlist: Netlist, batching: Batching, feeds: Tensors, expected: Tensors, count: int
) -> set[str]:
    """The outputs that are not as expected."""
    wrong, graph = set(), netlist.structure.graph
    for i in range(count):
        sample = {n: value[i] if n in batching.batched else value for n, value in feeds.items()}
        if netlist.look_ups:
            sample |= look_up(netlist, {name: np.asarray(x) for name, x in sample.items()}, 1)
        with np.errstate(all="ignore"):
            found = evaluate(graph, {**netlist.parameters, **sample})
        for output, value in found.items():
            wanted = expected[output].reshape(count, *value.shape)[i].astype(float)
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            if not np.allclose(value, wanted, 0, TOLERANCE * scale + 1e-12, equal_nan=True):
                wrong.add(output)
    return wrong


def _mixes_samples(output: str) -> InputError:
    return InputError(
        f"Its output '{output}' does not keep the samples apart along the first axis, and hardware "
        "sees one at a time. If that axis is no batch, give the whole shape with --input-shape."
    )


def _reference(plain: Plain, batching: Batching, count: int) -> tuple[Tensors, Tensors]:
    """Random inputs, positive if the model needs that, and every tensor that ONNX makes of them."""
    rng, graph, found = np.random.default_rng(0), plain.model.graph, None
    kinds = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    shapes = {n: (count,) * (n in batching.batched) + s for n, s in batching.shapes.items()}
    draws = random_integers({name: shapes[name] for name in shapes if name in plain.outside})
    for low, integers in zip((-1, 0.1, 0.1), draws, strict=True):
        feeds: Tensors = {name: rng.uniform(low, 1, shape) for name, shape in shapes.items()}
        if any(node.op_type in quantisers.WIRINGS for node in graph.node):
            # Small values might all be rounded to 0, and would then show nothing.
            feeds = {name: x * 10 ** rng.uniform(-1, 2, x.shape) for name, x in feeds.items()}
        feeds |= {
            n: x.astype(helper.tensor_dtype_to_np_dtype(kinds[n])) for n, x in integers.items()
        }
        try:
            found = feeds, all_tensors(plain, feeds)
        except Exception as error:  # onnx raises many kinds
            cause = brief(error)
        else:
            if all(np.isfinite(found[1][each.name]).all() for each in graph.output):
                break
    if not found:
        raise InputError(
            f"ONNX's reference evaluator cannot run it on {count} sample(s), so the import "
            f"cannot be checked: {cause}"
        )
    return found
