"""Sweeps: `compare` or `train` over a grid of settings."""

from selfdual.sweeps.results import Sweep
from selfdual.sweeps.running import sweep

__all__ = ["Sweep", "sweep"]
