"""What a hardware file can say."""

from collections.abc import Collection, Iterable
from copy import replace
from functools import partial
from os import PathLike
from typing import Annotated, Any, Final, Literal, NamedTuple, Self

import tomli_w
from pydantic import BeforeValidator, Field, model_validator

from selfdual.hardware.fixed import MOST_BITS, Format, Overflow, Quantity, Rounding, span
from selfdual.hardware.validation import Settings, read_toml

MOST_TICKS = 100_000
QUANTITIES = ("signals", "gradients", "weights")
FORMATS = {"fixed", *QUANTITIES}
EXACT: Final = "exact"

Ticks = Annotated[int, Field(ge=0, le=MOST_TICKS, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Deviation = Annotated[float, Field(ge=0, le=1e9, strict=True)]


def _format_text(text: object, may_be_small: bool = False) -> str | None:
    if text is None or str(text).strip().lower() == "float64":
        return None
    if not isinstance(text, str):  # as a number, 16.10 would be 16.1
        raise ValueError(f'Write the format in quotes, such as "16.12", not as the number {text}.')
    return str(Format.parse(text, may_be_small))


def _product_text(text: object) -> str | None:
    if isinstance(text, str) and not text.strip()[:1].isdigit():
        if text.strip().lower() != EXACT:
            raise ValueError(f'Write a format such as "24.16", or "{EXACT}" for no rounding.')
        return EXACT
    return _format_text(text, may_be_small=True)


def _layer_text(text: object) -> str | None:
    if (found := _format_text(text, may_be_small=True)) is None and text is not None:
        raise ValueError("One layer cannot be in float64. Give it a wide format, such as 32.24.")
    return found


FormatText = Annotated[str | None, BeforeValidator(_format_text)]
LayerText = Annotated[str | None, BeforeValidator(_layer_text)]
ProductText = Annotated[str | None, BeforeValidator(_product_text)]


class ElementDelays(Settings):
    """Ticks that each piece of work takes. `link` is for the links that an element drives."""

    link: Annotated[Ticks, Field(ge=1)] = 1
    multiply: Ticks = 2
    add: Ticks = 1
    branch: Ticks = 0
    convert: Ticks = 4
    derive: Ticks = 4
    evaluate: Ticks = 2


class Delays(ElementDelays):
    """The delays of all elements, and under `element` those of some, by name pattern."""

    turnaround: Ticks = 0
    element: dict[str, ElementDelays] = Field(default_factory=dict)


class Storage(Settings):
    """`depth` is how many samples' values one register can hold; None is unlimited."""

    depth: Annotated[int, Field(ge=1, le=2**31, strict=True)] | None = None


class LayerFormats(NamedTuple):
    signals: Format
    gradients: Format
    weights: Format
    products: Format | Literal["exact"] | None  # None for the format of the sum that they go into


class LayerNumbers(Settings):
    """What is not given is the chip's."""

    fixed: LayerText = None
    signals: LayerText = None
    gradients: LayerText = None
    weights: LayerText = None
    products: ProductText = None


class Numbers(Settings):
    """Fixed-point formats such as "16.12". With none given, all numbers are float64."""

    fixed: FormatText = None
    signals: FormatText = None
    gradients: FormatText = None
    weights: FormatText = None
    products: ProductText = None
    rounding: Rounding = "half-even"
    update_rounding: Rounding | None = None  # None for the same
    overflow: Overflow = "saturate"
    layer: dict[str, LayerNumbers] = Field(default_factory=dict)  # by name pattern

    @property
    def formats(self) -> dict[Quantity, Format]:
        """The chip's format for each quantity; empty in float64."""
        texts = {
            Quantity.SIGNAL: self.signals or self.fixed,
            Quantity.GRADIENT: self.gradients or self.fixed,
            Quantity.WEIGHT: self.weights or self.fixed,
        }
        return {quantity: Format.parse(text) for quantity, text in texts.items() if text}

    @property
    def span(self) -> Format:
        """Of every layer's signals, gradients and weights."""
        return span(self._every_format())

    @property
    def widest(self) -> int:
        """The bits of the longest among them."""
        return max(each.bits for each in self._every_format())

    @property
    def title(self) -> str:
        if self.layer:
            return "formats by layer"
        return " / ".join(dict.fromkeys(map(str, self.formats.values()))) or "float64"

    def of_layer(self, patterns: Iterable[str]) -> LayerFormats:
        """For a layer that these patterns name. Later ones win."""
        found: dict[str, Any] = {"products": None}
        tables: list[Numbers | LayerNumbers] = [self, *(self.layer[each] for each in patterns)]
        for table in tables:
            for key in LayerFormats._fields:
                if text := getattr(table, key) or (table.fixed if key in QUANTITIES else None):
                    found[key] = text if text == EXACT else _parsed(text)
        return LayerFormats(**found)

    def without(self, keys: Collection[Any]) -> dict[str, Any]:
        """Its table, without the layers' formats that a chip's own under these keys replace."""
        if "fixed" in keys or {*QUANTITIES} <= {*keys}:
            placed = ["products"] * (bool(self.layer) and self.products == EXACT)
            return self.model_dump(exclude_unset=True, exclude={*FORMATS, "layer", *placed})
        table = self.model_dump(exclude_unset=True)
        for pattern, own in self.layer.items():
            each = {key: getattr(own, key) or own.fixed for key in QUANTITIES} | {
                "products": own.products
            }
            table["layer"][pattern] = {
                k: text for k, text in each.items() if text and k not in keys
            }
        return table

    def _every_format(self) -> list[Format]:
        return [each for own in [[], *zip(self.layer)] for each in self.of_layer(own)[:3]]

    @model_validator(mode="after")
    def _check_formats(self) -> Self:
        if len(self.formats) in (1, 2):
            raise ValueError("Give all of signals, gradients and weights, or `fixed` for the rest.")
        if self.layer and not self.formats:
            raise ValueError("Give `fixed` too, for all that the layers' tables leave open.")
        if self.formats and (bits := self.span.bits) > MOST_BITS:
            raise ValueError(
                f"The widest whole part and the finest fraction make {bits} bits together; "
                f"the limit is {MOST_BITS}. Narrow one of them."
            )
        return self


_parsed = partial(Format.parse, may_be_small=True)


class Imperfections(Settings):
    """Departures from ideal hardware. Noise is a standard deviation in the value's own units."""

    forward_noise: Deviation = 0.0
    backward_noise: Deviation = 0.0
    update_noise: Deviation = 0.0
    mismatch: Deviation = 0.0  # standard deviation of each element's fixed gain around 1
    decay: Share = 0.0  # the share of a stored value that is lost per tick
    cut_share: Share = 0.0
    dead_share: Share = 0.0
    cut: tuple[str, ...] = ()
    dead: tuple[str, ...] = ()
    stuck: dict[str, float] = Field(default_factory=dict)


class Hardware(Settings):
    """All that is known about the chip apart from its circuit."""

    delay: Delays = Field(default_factory=Delays)
    storage: Storage = Field(default_factory=Storage)
    numbers: Numbers = Field(default_factory=Numbers)
    imperfections: Imperfections = Field(default_factory=Imperfections)

    @classmethod
    def of(cls, source: HardwareSource) -> Hardware:
        return cls().changed(source)

    def changed(self, source: HardwareSource) -> Hardware:
        """With the keys of a file or a dictionary changed. A `Hardware` is a whole chip.

        An empty table stands for its defaults, and a format for the chip replaces the layers'.
        """
        if source is None or isinstance(source, Hardware):
            return source or self
        origin, changes = "Hardware", source
        if isinstance(source, str | PathLike):
            origin, changes = str(source), read_toml(source)
        tables = self.model_dump(exclude_unset=True)
        match changes:
            case {"numbers": {**given}} if given:
                tables["numbers"] = self.numbers.without(given)
        return self.parse(_merged(tables, changes), origin)

    @property
    def flaws(self) -> list[str]:
        """The names of its imperfections."""
        return [name for name, setting in self.imperfections if setting]

    @property
    def is_ideal(self) -> bool:
        """Whether it works in float64, with no imperfections."""
        return not self.numbers.formats and not self.flaws

    def toml(self) -> str:
        """As a hardware file."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_unset=True, exclude_none=True))

    def ideal(self) -> Hardware:
        """The same delays, in float64 and with no imperfections."""
        return Hardware(delay=self.delay, storage=self.storage)

    def without_turnaround(self) -> Hardware:
        """The same ticks and values, but one sample can never clash with itself."""
        return replace(self, delay=replace(self.delay, turnaround=0))


type HardwareSource = Hardware | dict[str, Any] | str | PathLike[str] | None


def _merged(old: Any, new: Any) -> Any:
    """New keys come last, since among name patterns the later ones win."""
    if not (isinstance(old, dict) and isinstance(new, dict) and new):
        return new
    kept = {key: value for key, value in old.items() if key not in new}
    return kept | {key: _merged(old.get(key), value) for key, value in new.items()}
