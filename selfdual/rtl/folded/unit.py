"""A folded element's module, with its ports to the stores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from selfdual.engines.arithmetic import Fixed
from selfdual.engines.job import TrainingJob
from selfdual.folding.passes import Access, Fitting, Pass, Store, Transfer, Use
from selfdual.hardware.draws import Purpose, site
from selfdual.hardware.fixed import Format
from selfdual.rtl.datapath import Value, constant, word_on
from selfdual.rtl.folded.counter import FLAG, Counter
from selfdual.rtl.folded.fabric import Fabric, bits_for
from selfdual.rtl.folded.pipeline import FAR, Pipeline, unpacked
from selfdual.rtl.module import VerilogModule, joined
from selfdual.rtl.names import Identifiers, identifier

READ_TICKS, ALWAYS = 2, constant(1)
SLOWEST, BOOSTS = 4, 8  # the rate can be halved so often, and has so many settings
STEP_TICKS, UPDATE_TICKS = 2, 4  # whatever the rate is, so that `compare` need not know it


@dataclass
class Ports:
    """What is known of a store while the modules around it are written."""

    net: str
    columns: Sequence[Value]
    readers: list[str] = field(default_factory=list)  # the stems of their nets
    writers: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return sum(each.width for each in self.columns if each.low < each.high)


class Board:
    """What all the modules of a design share."""

    def __init__(self, training: TrainingJob, fabric: Fabric) -> None:
        self.training, self.fabric, self.chip = training, fabric, training.chip
        assert isinstance(training.chip.arithmetic, Fixed)
        self.arithmetic: Fixed = training.chip.arithmetic
        self.stores: dict[Store, Ports] = {}
        self.starts: list[Pass] = []
        self.written = set[Store]()  # by any pass
        self._names = Identifiers()

    def ports(self, store: Store, columns: Sequence[Value] = ()) -> Ports:
        """One with no format gets its `columns` from its writer."""
        if store not in self.stores:
            columns = [word_on("", store.format)] if store.format else columns
            if store.initial is not None and store not in self.written:  # it never changes
                assert store.format
                ends = int(store.initial.min()), int(store.initial.max())
                columns = [
                    Value("", *ends, store.format.fraction)
                    if ends[0] < ends[1]
                    else constant(ends[0], store.format.fraction)
                ]
            self.stores[store] = Ports(f"s_{self._names.fresh(store.name)}", columns)
        return self.stores[store]

    def pipeline(self, title: str, purpose: str) -> Pipeline:
        module = VerilogModule(self.fabric.library.name(title), purpose)
        return Pipeline(module, self.arithmetic, self.fabric)


class Unit:
    def __init__(self, board: Board, title: str) -> None:
        # A comment that began with a user's name could be a directive to a tool.
        self.board, self.path = board, board.pipeline(title, f"Folded element {identifier(title)}.")
        self.module, self._counters = self.path.module, list[Counter]()

    def counter(self, own: Pass) -> Counter:
        self.module.add("", f"// Pass: {identifier(own.name)}")
        self._counters.append(found := Counter(self.path, own))
        return found

    def following(self, own: Transfer, word: str, turn: int) -> Counter:
        """A counter that moves on with each word that it is told to "take" or to "give"."""
        path, module = self.path, self.module
        module.add("", f"// Transfer: {identifier(own.name)}")
        on = replace(FLAG, net=module.port("input", f"{word}{turn}", 1, f"{word}[{turn}]"))
        found = Counter(path, own, on, "restart" if word == "take" else "reset")
        self.output(f"{word}n{turn}", found.is_last(), 1, f"{word}n[{turn}]")
        return found

    def finish(self) -> None:
        for counter in self._counters:
            turn = len(self.board.starts)
            self.board.starts.append(counter.own)
            counter.finish(
                self.module.read(self.module.port("input", f"start{turn}", 1, f"start[{turn}]"))
            )
        self.board.fabric.usage.add(self.path.usage)

    def output(self, name: str, value: Value, width: int, connection: str = "") -> None:
        self.module.port("output", name, width, connection or name)
        self.module.add(f"assign {name} = {self.path.text(value, width)};")

    def read(
        self, counter: Counter, accesses: Sequence[Access], stage: int = 0, on: Value | None = None
    ) -> dict[Access, list[Value]]:
        """All in one stage. Where an address leads nowhere, the values are 0."""
        path, found = self.path, {}
        addresses = [counter.address(access.address) for access in accesses]
        stage = max(stage, path.stage(*path.together(*(address for address, _ in addresses))))
        for access, (address, is_real) in zip(accesses, addresses, strict=True):
            ports, store = self.board.ports(access.store), access.store
            values, access.stage = list(ports.columns), stage
            if ports.width:
                ports.readers.append(stem := f"{ports.net}_reader{len(ports.readers)}")
                self.output(f"{stem}_on", on or path.at(counter.on, stage), 1)
                size = store.spread.part if store.spread else store.size
                self.output(f"{stem}_address", path.at(address, stage), bits_for(size))
                lanes = store.spread.lanes if store.spread else 1
                net = self.module.port(
                    "input", f"{stem}_word", lanes * ports.width, f"{ports.net}_out"
                )
                values = unpacked(net, ports.columns)
                # A ring's check for cells that were never written comes after its register.
                delay = FAR * (
                    store.use is Use.PASSING and (counter.own.is_backward or not store.format)
                )
                path.timed(replace(FLAG, net=net), stage + READ_TICKS + bool(store.spread), delay)
            found[access] = [
                path.choice(is_real, each, constant(0, each.fraction)) for each in values
            ]
        return found

    def write(self, counter: Counter, access: Access, *values: Value, when: Value = ALWAYS) -> None:
        path, store = self.path, access.store
        ports = self.board.ports(store, [replace(each, net="", lsb=0) for each in values])
        address, is_real = counter.address(access.address)
        on, address, *words = path.together(
            path.both(path.both(counter.on, when), is_real), address, *values
        )
        access.stage = path.stage(on) + bool(store.spread)
        if ports.width:
            ports.writers.append(stem := f"{ports.net}_writer{len(ports.writers)}")
            self.output(f"{stem}_on", on, 1)
            self.output(f"{stem}_address", address, bits_for(store.size))
            pairs = zip(words, ports.columns, strict=True)
            parts = [
                path.text(word, like.width, like.fraction)
                for word, like in pairs
                if like.low < like.high
            ]
            self.module.port("output", f"{stem}_word", ports.width, f"{stem}_word")
            self.module.add(
                f"assign {stem}_word = {joined(reversed(parts)) if parts[1:] else parts[0]};"
            )

    def fitted(self, counter: Counter, value: Value, fitting: Fitting) -> Value:
        path, (form, (own, index, once)) = self.path, fitting

        def draw() -> Value:
            return path.draw(path.stream(own, once), counter.address(index)[0], path.stage(value))

        return path.fitted(value, form, draw)


def shared(path: Pipeline, name: str, bits: int = 1) -> Value:
    """One of the settings that stay as they are throughout a sample."""
    return Value(path.module.port("input", name, bits, name), 0, 2**bits - 1, 0)


def change_by(
    board: Board, path: Pipeline, total: Value, form: Format, index: Callable[[], Value]
) -> Value:
    """The step for a batch's gradient. `index` gives the weight's number among all parameters."""
    multiplier, shift = board.training.optimiser.fixed_rate()
    (exact,) = path.together(path.product(constant(multiplier, shift), total))
    boost, most = shared(path, "boost", bits_for(BOOSTS)), BOOSTS - 1
    boosted = path.wire(
        "spread", min(exact.low, 0) << most, max(exact.high, 0) << most, exact.fraction + SLOWEST,
        lambda w: f"{path.text(exact, w)} << {path.whole(boost)}",
    )  # fmt: skip

    def draw() -> Value:
        stream = path.stream(site(board.chip.seed, Purpose.UPDATE_ROUNDING), True)
        return path.draw(stream, index(), path.stage(exact))

    return path.at(path.rounded(boosted, form, draw, updating=True), path.stage(exact) + STEP_TICKS)


def descended(path: Pipeline, weight: Value, change: Value, form: Format) -> Value:
    new = path.limited(path.difference(weight, change), form)
    return path.at(new, path.stage(change) + UPDATE_TICKS - STEP_TICKS - 1)
