"""Draws the manual's pictures: `python -m sim.manual docs`."""

import selfdual as sd
from sim.bench import folder

sd.simulate("chain", {"x": 0.5}, target=1).timeline(folder() / "timeline.png")
sd.simulate("chain", {"x": [0.5, -1, 1.5]}, interval="auto").timeline(folder() / "overlap.png")
sd.compare("chain").schematic(folder() / "schematic.png")
sd.compare("64-32-10", multipliers=16).timeline(folder() / "folded.png")
relu6 = sd.element(lambda x: sd.minimum(sd.relu(x), 6), partials=lambda x: x > 0, name="relu6")
sd.check(relu6).plot(folder() / "slopes.png")
