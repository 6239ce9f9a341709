"""What a user asks of a folding."""

from typing import Annotated, TypedDict

from pydantic import BeforeValidator, Field

from selfdual.errors import InputError, unknown
from selfdual.hardware.devices import DEVICES
from selfdual.hardware.validation import Settings

MOST_MULTIPLIERS = 2**14
FOLDED = ("self-dual", "paired", "loaded", "unified")


def _device_name(given: object) -> str | None:
    name = None if given is None else str(given).strip().lower()
    if name is not None and name not in DEVICES:
        raise unknown("device", name, DEVICES)
    return name


class FoldingOptions(TypedDict, total=False):
    """The keywords for it. With neither, nothing is folded."""

    multipliers: int | None
    device: str | None


class Folding(Settings):
    multipliers: Annotated[int, Field(ge=1, le=MOST_MULTIPLIERS)] | None = None  # at most
    device: Annotated[str | None, BeforeValidator(_device_name)] = None

    @property
    def title(self) -> str:
        shared = f"at most {self.multipliers:,} multipliers" if self.multipliers else None
        return " of ".join(filter(None, [shared, self.device]))

    @classmethod
    def of(cls, options: FoldingOptions) -> Folding | None:
        return cls.parse(options, "") if any(x is not None for x in options.values()) else None


def sides_of(construction: str) -> int:
    """How many sets of multipliers it has: one for both waves, or one for each."""
    if construction not in FOLDED:
        raise InputError(
            f"The {construction} construction does not fold. Choose from: {', '.join(FOLDED)}."
        )
    return 1 + (construction in ("loaded", "unified"))
