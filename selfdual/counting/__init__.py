"""Exact costs from the layer graph, for networks that are too large to unroll.

An element's costs depend only on its group and on the ticks at which its signals arrive. So the
ticks are worked out a tensor at a time, the elements are sorted into those that are alike, and one
of each sort is wired by the construction itself, to stand for all its copies.
"""
