"""Circuits, which add a backward wave to a netlist, and the constructions that make them."""
