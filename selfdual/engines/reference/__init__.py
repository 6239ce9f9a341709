"""The reference engine: it runs the elements' generators under SimPy, and defines the behaviour."""

from selfdual.engines.reference.simulation import run
from selfdual.engines.reference.training import trainer

__all__ = ["run", "trainer"]
