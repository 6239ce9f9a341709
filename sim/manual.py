"""Draws the manual's pictures: `python -m sim.manual docs`."""

from selfdual.api.showing import comparison_schematic

import selfdual as sd
from sim.bench import folder

sd.simulate("chain", {"x": 0.5}, target=1).timeline(folder() / "timeline.png")
sd.simulate("chain", {"x": [0.5, -1, 1.5]}, interval="auto").timeline(folder() / "overlap.png")
comparison_schematic(sd.compare("chain"), folder() / "schematic.png")
