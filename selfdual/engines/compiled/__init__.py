"""The compiled engine: ticks and hazards by arithmetic, values by code made for the network."""

from selfdual.engines.compiled.running import code_for, inner_values, run, trainer

__all__ = ["code_for", "inner_values", "run", "trainer"]
