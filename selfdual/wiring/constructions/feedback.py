"""Feedback alignment: self-dual elements, but gradients cross a layer through fixed random weights.

In the direct form, those bring the last layer's gradient straight to every hidden one.
"""

from selfdual.wiring.construction import construction
from selfdual.wiring.constructions.self_dual import wire

alignment = construction(
    wire, name="feedback-alignment", two_way=True, feedback=lambda layer: layer
)
direct = construction(wire, name="direct-feedback", two_way=True, feedback=lambda layer: layer.last)
