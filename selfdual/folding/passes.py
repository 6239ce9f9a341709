"""A folded design as data: memories, and passes that stream through them at one place a tick."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from selfdual.engines.arithmetic import Words
from selfdual.folding.loops import Address, Loops
from selfdual.folding.products import Axis, Products
from selfdual.folding.sweeps import Sweep
from selfdual.hardware.fixed import Format
from selfdual.rules.program import Program
from selfdual.rules.rule import Rule


class Use(Enum):
    PASSING = auto()  # written and read within a sample, so it need hold only what is on its way
    SUMMING = auto()  # each word is added to its cell
    WHOLE = auto()  # read only once it is all there
    ARRIVING = auto()  # one half is filled with the next sample while the other is read
    LASTING = auto()  # from sample to sample


@dataclass(eq=False)
class Store:
    """A memory, with one port for writing and one for reading."""

    name: str
    size: int
    format: Format | None  # None if its writer packs what it likes
    use: Use = Use.PASSING
    initial: Words | None = None  # in its format
    spread: Products | None = None  # if each of that layer's multipliers has its own part
    ring: int = 0  # the cells that it needs, if the schedule allows fewer than `size`
    has_gaps: bool = False  # whether cells are read that are never written


@dataclass(eq=False)
class Access:
    store: Store
    address: Address
    stage: int = 0  # ticks after its place is counted; the datapath decides


class Bus(NamedTuple):
    """From one folded element to another. Its words go into these stores."""

    role: str
    layer: str
    forward: Store | None
    backward: Store | None = None


class Key(NamedTuple):
    """What a stochastic rounding draws by."""

    site: int
    place: Address
    once: bool  # for a whole batch


class Fitting(NamedTuple):
    format: Format
    key: Key


@dataclass(eq=False)
class Pass:
    name: str
    unit: str  # the folded element that does it
    layer: str
    loops: Loops
    _: KW_ONLY
    is_backward: bool = False
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    waits: list[tuple[Any, int]] = field(default_factory=list)  # other passes, and ticks after them
    start: int = 0
    lasting: int = 0  # ticks after its last place, until all is done

    @property
    def end(self) -> int:
        stages = (access.stage for access in (*self.reads, *self.writes))
        return self.start + self.loops.ticks + max([self.lasting, *stages])


@dataclass(eq=False)
class Transfer(Pass):
    """Between the streams and a store. It moves on with each word, and not with each tick."""

    format: Format | None = None  # None for the rows of the multipliers' weights
    tensor: str = ""


@dataclass(eq=False)
class Sum(Pass):
    """Writes the sum of what it reads: as an adder, as a branch point, or only to pass it on."""

    fitting: Fitting | None = None
    ends: Address | None = None  # 1 at the last place of each sum, unless the inner axes say so
    terms: int = 1  # the most places in one sum


class Slope(NamedTuple):
    rule: Rule
    fitting: Fitting


@dataclass(eq=False)
class Convert(Pass):
    """A rule's value, its slopes, or both."""

    rule: Rule
    operands: Sequence[Sequence[Access]]  # each in parts, of which a place has one
    fitting: Fitting | None = None
    slopes: Sequence[Slope] = ()
    kept: Access | None = None  # where the slopes go


class Returning(NamedTuple):
    slope: int
    access: Access
    fittings: Sequence[Fitting]
    which: Address  # of those


@dataclass(eq=False)
class Return(Pass):
    """Sums a signal's gradients, and multiplies that by each slope."""

    fitting: Fitting
    gradients: list[Access]
    kept: Access
    returning: list[Returning]


@dataclass(eq=False)
class Descend(Pass):
    """Sums a parameter's gradients, and updates it."""

    fitting: Fitting
    gradients: list[Access]
    weights: Access
    totals: Store | None  # of a batch
    first: int  # its number among all parameters


@dataclass(eq=False)
class Evaluate(Pass):
    program: Program
    sweep: Sweep
    outputs: Sequence[Access]
    target: Access | None
    recalled: dict[int, Access]  # by the sweep that kept it
    kept: Access | None
    fitting: Fitting | None  # of the last sweep's result
    restrains: bool


class Wave(Enum):
    FORWARD = "forward"
    BACKWARD = "backward"
    UPDATE = "update"


@dataclass(eq=False)
class Multiply(Pass):
    """On the shared multipliers."""

    products: Products
    axes: list[Axis]
    wave: Wave
    format: Format  # of each product
    site: int  # of their draws
    useful: int  # products, without padding and idle lanes
    signals: Sequence[Access] = ()
    gradient: Access | None = None


@dataclass(eq=False)
class Drain(Pass):
    """Takes the multipliers' sums of gradients away, one a tick."""

    after: Multiply
    delay: int = 0  # from the start of that


@dataclass(eq=False)
class Plan:
    passes: list[Pass] = field(default_factory=list)  # each after those that it needs
    buses: list[Bus] = field(default_factory=list)
    products: list[Products] = field(default_factory=list)
    inputs: list[Transfer] = field(default_factory=list)
    targets: list[Transfer] = field(default_factory=list)
    outputs: list[Transfer] = field(default_factory=list)
    parameters: list[Descend] = field(default_factory=list)  # those beside the multipliers' own

    @property
    def lanes(self) -> int:
        """Multipliers that work side by side."""
        return max((each.lanes for each in self.products), default=0)

    @property
    def rows(self) -> int:
        """Of their weights."""
        return sum(each.rows for each in self.products)
