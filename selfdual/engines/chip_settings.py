"""All that decides which chip a network becomes, as one value."""

from typing import Annotated, Any, Self, TypedDict

from pydantic import Field, PlainSerializer

from selfdual.engines.chip import Chip, check_seed
from selfdual.errors import notice
from selfdual.hardware.draws import WORD
from selfdual.hardware.settings import Hardware, HardwareSource
from selfdual.hardware.validation import Settings
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.constructions import DEFAULT, ConstructionSource, construction_of, name_or_own
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.wired import Wiring

Seed = Annotated[int, Field(ge=0, le=WORD)]


class ChipOptions(TypedDict, total=False):
    """The keywords for it. One that is None is not given."""

    construction: ConstructionSource | None
    prune: bool | Pruning | None
    hardware: HardwareSource
    seed: int | None


class ChipSettings(Settings):
    construction: Annotated[Any, PlainSerializer(str)] = DEFAULT  # its name, if it is built in
    pruning: Pruning | None = None
    hardware: Hardware = Field(default_factory=Hardware)
    seed: Seed = 0
    draws_by_signal: bool = False  # as the chip of a format-1 run does

    def with_chip(self, options: ChipOptions, placing: bool = False) -> Self:
        """With just the given options changed. When `placing`, its formats are yet to come."""
        hardware, changes = self.hardware.changed(options.get("hardware")), dict(self)
        if (construction := options.get("construction")) is not None:
            changes["construction"] = name_or_own(construction_of(construction))
        if (prune := options.get("prune")) is not None:
            changes["pruning"] = Pruning.of(prune)
        if (seed := options.get("seed")) is not None:
            check_seed(seed)
            changes["seed"] = int(seed)
        if not (
            placing or hardware.numbers.formats or isinstance(options.get("hardware"), Hardware)
        ):
            for mode in ("rounding", "update_rounding", "products", "overflow"):
                if getattr(hardware.numbers, mode) != getattr(self.hardware.numbers, mode):
                    notice(f"`{mode}` has no effect in float64. Give a fixed-point format.")
        return self.parse(changes | {"hardware": hardware}, "")

    def chip(self, netlist: Netlist) -> Chip:
        return self.around(Wiring(netlist, construction_of(self.construction), self.pruning))

    def around(self, wiring: Wiring) -> Chip:
        return Chip(wiring, self.hardware, self.seed, self.draws_by_signal)
