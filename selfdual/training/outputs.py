"""What each output stands for, and which loss suits it."""

import math
from collections.abc import Mapping, Sequence
from copy import replace

import numpy as np

from selfdual.data.encoding import OutputEncoding, Target
from selfdual.data.labels import GAP, Labels, places_among
from selfdual.errors import InputError, listing
from selfdual.graph.arrays import Floats
from selfdual.graph.nodes import Basic
from selfdual.graph.unrolling import read_by
from selfdual.netlist.netlist import Netlist
from selfdual.rules import losses
from selfdual.rules.losses import OF_ONE_SCORE, OF_SCORES, Loss
from selfdual.rules.rule import Rule
from selfdual.training.losses import Terms

SIGNALS_TRACED = 8  # of an output, to tell whether it is linear


def encodings_and_losses(
    netlist: Netlist,
    targets: Mapping[str, Target],
    chosen: Terms,
    known: Mapping[str, OutputEncoding],
) -> tuple[dict[str, OutputEncoding], Terms]:
    """The losses are the chosen ones, or else those that suit."""
    encodings, terms = {}, list(chosen)
    for name, target in targets.items():
        size = math.prod(netlist.outputs[name])
        any_two = not chosen or _uses(chosen, name, OF_ONE_SCORE)
        encoding = known.get(name) or OutputEncoding(
            classes=_classes(netlist, name, target, any_two)
        )
        if not chosen:
            terms.append((name, _default_loss(encoding.classes, size, is_linear(netlist, name))))
        if size == 1 and _uses(terms, name, OF_SCORES):
            raise InputError(
                f"Cross-entropy compares several signals, and output '{name}' has one. "
                "Use binary-cross-entropy for two classes, or squared-error."
            )
        encodings[name] = replace(encoding, logits=_uses(terms, name, OF_SCORES + OF_ONE_SCORE))
        if encoding.classes and not encodings[name].logits and _gives_codes(netlist, name):
            raise InputError(
                f"Output '{name}' gives a quantiser's whole-number codes, so 0 and 1 cannot stand "
                "for its classes. Export the model with float outputs, or give codes as targets."
            )
    return encodings, terms


def target_signals(
    netlist: Netlist, targets: Mapping[str, Target], encodings: Mapping[str, OutputEncoding]
) -> Floats:
    """For all outputs side by side, with 0 for those that have no target."""
    rows = len(next(iter(targets.values())))
    parts = [
        encodings[name].to_signals(targets[name], math.prod(shape))
        if name in targets
        else np.zeros((rows, math.prod(shape)))
        for name, shape in netlist.outputs.items()
    ]
    return np.concatenate(parts, axis=1)


def is_distance(netlist: Netlist, output: str, terms: Terms) -> bool:
    """Whether only the distance to an output's targets counts, so that they may be scaled."""
    distances = losses.squared_error, losses.absolute_error
    own = (loss for name, loss in terms if name == output)
    return all(loss.is_among(distances) for loss in own) and is_linear(netlist, output)


def is_linear(netlist: Netlist, output: str) -> bool:
    """Whether an output can take any value: no converter or softmax has squashed it."""
    return not _last_converters(netlist, output)


def _gives_codes(netlist: Netlist, output: str) -> bool:
    """Whether it comes from a straight-through converter to whole numbers beyond 0 and 1."""
    for rule in _last_converters(netlist, output):
        if rule.approximate and len(rule.operands) == 1:
            with np.errstate(all="ignore"):
                values = np.asarray(rule.program(np.linspace(0, 1, SIGNALS_TRACED))[0])
            if not (values % 1).any() and abs(values).max() > 1:
                return True
    return False


def _last_converters(netlist: Netlist, output: str) -> list[Rule]:
    graph = netlist.structure.graph
    node = next(n for n in graph.nodes if n.group.part is Basic.output and n.group.name == output)
    read = node.feeds[0].operands[0].numbers().ravel()
    traced = np.unique(np.linspace(0, len(read) - 1, SIGNALS_TRACED).astype(int))
    return [rule for signal in read[traced].tolist() if (rule := _squashed_by(netlist, signal))]


def _squashed_by(netlist: Netlist, signal: int) -> Rule | None:
    """Looks back through whatever only shifts or scales one signal by constants, as 1 − p does."""
    graph = netlist.structure.graph
    while True:
        node = graph.node_of(signal)
        part, operands = node.group.part, []
        for feed in node.feeds:
            read = read_by(feed, signal - node.start)
            if feed.products and len(read[0]) > 1:
                return None
            part = feed.products.group.part if feed.products and len(read[0]) else part
            operands += np.concatenate(read).tolist()
        names = [graph.node_of(each).group.name for each in operands]
        varying = [s for s, name in zip(operands, names, strict=True) if name not in netlist.frozen]
        weighted = any(name in netlist.parameters for name in names)
        if isinstance(part, Rule) and not (part.is_product and weighted):
            return part
        if len(varying) != 1:
            return None
        signal = varying[0]


def _default_loss(classes: Sequence[str], size: int, linear: bool) -> Loss:
    """Cross-entropy takes scores. An output that is already squashed gets squared error."""
    if not (classes and linear):
        return losses.squared_error
    return losses.smoothed_cross_entropy if size > 1 else losses.smoothed_binary_cross_entropy


def _uses(terms: Terms, output: str, among: Sequence[Loss]) -> bool:
    return any(loss.is_among(among) for name, loss in terms if name == output)


def _classes(netlist: Netlist, output: str, target: Target, any_two: bool) -> tuple[str, ...]:
    """An imported classifier keeps its own classes in its own order, if they are the data's."""
    size = math.prod(netlist.outputs[output])
    if own := netlist.classes.get(output):
        one_hot = not isinstance(target, Labels) and target.shape[1] > 1
        names = (
            () if one_hot else (target if isinstance(target, Labels) else Labels.of(target)).names
        )
        if GAP not in places_among(names, own) and len(own) == size:
            return own
    return classes_of(target, size, output, any_two)


def classes_of(target: Target, size: int, output: str, any_two: bool) -> tuple[str, ...]:
    """The classes that an output of `size` signals tells apart; none if it gives numbers.

    For a lone signal, the numbers 0 and 1 are classes; with `any_two`, also such as −1 and 1.
    """
    numbered = tuple(map(str, range(max(size, 2))))
    if not isinstance(target, Labels):
        if target.shape[1] == size == 1:
            low, high = float(target.min()), float(target.max())
            two = high - low in (1, 2) and low % 1 == 0 and np.isin(target, (low, high)).all()
            return Labels.of(target).classes() if two and (any_two or (low, high) == (0, 1)) else ()
        if target.shape[1] == size:
            one_hot = np.isin(target, (0, 1)).all() and (target.sum(axis=1) == 1).all()
            return numbered if one_hot else ()
        if target.shape[1] > 1 or (target % 1).any():
            raise InputError(
                f"The target is {target.shape[1]:,} column(s) of numbers, but output '{output}' "
                f"has {size:,} signal(s). Use a network with {target.shape[1]:,}, or other targets."
            )
        target = Labels.of(target)
    found, spelt = target.classes(), tuple(dict.fromkeys(target.names))
    for classes in (found, spelt):  # capitals count only if the network has room for them
        if len(classes) == len(numbered):
            return classes
    if set(found) < set(numbered):
        return numbered
    raise InputError(
        f"The target has {len(found):,} different label(s) ({listing(found)}), but output "
        f"'{output}' has {size:,} signal(s). Give it one for each class, or one for a number; "
        "or correct the labels, or choose another target column."
    )
