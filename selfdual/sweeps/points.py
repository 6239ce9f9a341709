"""Points: calls that have been checked, and that carry all they need to run anywhere."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from selfdual.api.comparison import is_only_counted
from selfdual.api.networks import load, wire
from selfdual.api.simulation import HazardError
from selfdual.api.training import ColumnOptions
from selfdual.counting.survey import Survey
from selfdual.data.sources import Data, DataSource, load_data
from selfdual.data.tables import Reading
from selfdual.describe.scripts import named_in_file
from selfdual.engines.chip import Chip, check_seed
from selfdual.engines.choice import choose
from selfdual.errors import InputError, StallError
from selfdual.folding.settings import Folding
from selfdual.graph.limits import BYTES_PER_VALUE
from selfdual.hardware.settings import Hardware, HardwareSource
from selfdual.netlist.limits import BYTES_PER_LINK
from selfdual.netlist.netlist import Netlist
from selfdual.rules.evaluators import refuse_plain
from selfdual.rules.losses import Loss
from selfdual.rules.update_rules import OptimiserRule, Regulariser
from selfdual.sweeps.commands import COMMANDS, FAILED, FOLDED_FIGURES, OK, Figures
from selfdual.sweeps.fingerprint import fingerprint, simulator
from selfdual.sweeps.keys import CALL, LOADING, SETTING, Key
from selfdual.sweeps.packing import pack, unpack
from selfdual.sweeps.plan import Plan
from selfdual.timing.delays import delays_of
from selfdual.training.trained import recipe_of
from selfdual.wiring.constructions import ConstructionSource
from selfdual.wiring.wired import Wiring

WORKER_BYTES = 200 * 2**20  # with LLVM loaded
OWN_RULES = {"loss": Loss, "optimiser": OptimiserRule, "regulariser": Regulariser}
COPIES = 5  # of its data that a point holds at most


class Parcel(NamedTuple):
    """A model or a data set as it was when the plan was read. Many points share one."""

    fingerprint: str
    packed: bytes


class Call(NamedTuple):
    simulator: str  # the fingerprint of the code that is to run it
    command: str
    arguments: dict[str, Any]
    loading: dict[str, Any]  # the arguments of `load`
    packed: tuple[str, ...]  # the further arguments that come in parcels


class Point(NamedTuple):
    case: int
    settings: dict[str, Any]  # as the table shows them
    call: bytes  # a packed Call
    parcels: tuple[Parcel, ...]
    fingerprint: str
    memory: int  # about how many bytes it needs


def run_point(packed: bytes, *parcels: bytes) -> Figures:
    call: Call = unpack(packed)
    if call.simulator != simulator():
        return failure("The worker has another version of selfdual. Install the same one.")
    command, start = COMMANDS[call.command], time.perf_counter()
    try:
        arguments = call.arguments | dict(zip(call.packed, map(unpack, parcels), strict=True))
        if "network" not in call.packed:
            arguments["network"] = load(arguments["network"], **call.loading)
        found = {"status": OK} | command.measure(**arguments)
    except (InputError, HazardError, StallError) as error:
        found = failure(str(error))
    except Exception as error:
        found = failure(f"{type(error).__name__}: {error}")
    names = "status", *command.figures, *filter(found.__contains__, FOLDED_FIGURES), "message"
    kept = {name: found.get(name) for name in names}
    plain = {name: _plain(figure) for name, figure in kept.items()}
    return plain | {"seconds": round(time.perf_counter() - start, 4)}


def failure(message: str) -> Figures:
    return {"status": FAILED, "message": message}


def _plain(figure: Any) -> Any:
    figure = figure.item() if isinstance(figure, np.generic) else figure
    return None if isinstance(figure, float) and not np.isfinite(figure) else figure


def points_of(plan: Plan) -> list[Point]:
    """Reads every file that the plan names, and raises InputError for any mistake in it."""
    maker, log, said = _Maker(plan), logging.getLogger("selfdual"), set()

    def is_new(record: logging.LogRecord) -> bool:  # a model is loaded for every seed
        known = record.getMessage() in said
        said.add(record.getMessage())
        return not known

    log.addFilter(is_new)
    try:
        return [point for case, choice in plan.choices() for point in maker.points(case, choice)]
    finally:
        log.removeFilter(is_new)


@dataclass
class _Maker:
    plan: Plan
    made: dict[str, Any] = field(default_factory=dict)
    parcels: dict[str, Parcel] = field(default_factory=dict)
    namesakes: dict[str, dict[str, int]] = field(default_factory=dict)

    def points(self, case: int, choice: Mapping[Key, Any]) -> Iterator[Point]:
        given: dict[str, dict[str, Any]] = {CALL: {}, LOADING: {}, SETTING: {}}
        for key, value in choice.items():
            _put(given, key, key.meaning(value))
        arguments, loading, parcels = given[CALL], given[LOADING], {}
        for name, kind in OWN_RULES.items():
            if name in arguments:
                arguments[name] = self.once(_from_files, arguments[name], name, kind)
        check_seed(seed := arguments.get("seed") or 0)
        choose(engine := arguments.get("engine", "auto"), 0)

        source = arguments["network"]
        network = self.once(load, source, **loading)  # for the checks, any seed's weights will do
        loading["seed"] = seed
        if not isinstance(source, str) or ":" in source or Path(source).exists():
            parcels["network"], loading = self.once(self.packed_network, source, **loading), {}
        loaded: dict[str, Any] = {"network": network}
        usual = self.once(recipe_of, network)
        if "data" in arguments:
            table = {name: arguments.pop(name, None) for name in ColumnOptions.__annotations__}
            reading = table | {"missing": arguments.get("missing") or usual.missing}
            loaded["data"] = self.once(_data, arguments["data"], network, reading)
            parcels["data"] = self.once(self.packed, loaded["data"])
        arguments["seed"] = usual.seed if arguments.get("seed") is None else seed
        changes = arguments.get("hardware"), given[SETTING] or None
        arguments["hardware"] = self.once(_hardware, usual.hardware, *changes)

        unseeded = {name: value for name, value in (arguments | loaded).items() if name != "seed"}
        arguments = {name: value for name, value in arguments.items() if name not in parcels}
        sent = sum(len(parcel.packed) for parcel in parcels.values())
        hardware, order = arguments["hardware"], arguments.get("order", 1)
        folds = any(arguments.get(name) is not None for name in Folding.model_fields)
        counted = self.plan.name == "compare" and (
            folds or is_only_counted(network, hardware, order, engine)
        )
        memory = WORKER_BYTES + self.once(_bytes_for, network, counted) + COPIES * sent
        settings = {key.name: self.plan.cell(key, value) for key, value in choice.items()}
        for construction in self.once(self.plan.command.check, **unseeded):
            if counted and hardware.delay.element:
                self.once(Survey, network, None, hardware.delay)  # which checks their names
            elif order == 1 and not counted:
                self.once(_check_names, network, construction, arguments.get("prune"), hardware)
            own = {"construction": construction}
            call = Call(simulator(), self.plan.name, arguments | own, loading, tuple(parcels))
            contents = [parcel.fingerprint for parcel in parcels.values()]
            named = [sorted(each.items()) for each in (call.arguments, loading)]
            whole = fingerprint([call.simulator, call.command, named, contents])
            shown = settings | {"construction": self.label(construction, given[CALL])}
            yield Point(case, shown, pack(call), tuple(parcels.values()), whole, memory)

    def label(self, construction: ConstructionSource, given: Mapping[str, Any]) -> str:
        """Users' own that share a name are numbered, or their rows would pass for seeds."""
        if isinstance(construction, str):
            return construction
        sources = self.namesakes.setdefault(construction.name, {})
        number = sources.setdefault(repr(_identity(given["construction"])), len(sources) + 1)
        return f"{construction} #{number}" if number > 1 else construction.name

    def once[T](self, make: Callable[..., T], *arguments: Any, **named: Any) -> T:
        key = repr(_identity([make.__name__, *arguments, named]))
        if key not in self.made:  # the arguments are kept so that their ids stay their own
            self.made[key] = make(*arguments, **named), arguments, named
        return self.made[key][0]  # type: ignore[no-any-return]

    def packed_network(self, source: Any, **loading: Any) -> Parcel:
        """A network from a file or an object, which a worker could not make from its name."""
        return self.packed(load(source, **loading))

    def packed(self, content: Any) -> Parcel:
        if (key := fingerprint(content)) not in self.parcels:
            self.parcels[key] = Parcel(key, pack(content))
        return self.parcels[key]


def _from_files(given: Any, what: str, kind: type) -> Any:
    """With each `file.py:Name` as the rule itself, so that no worker needs the file."""
    if isinstance(given, dict):
        return {key: _from_files(each, what, kind) for key, each in given.items()}
    if isinstance(given, list | tuple):
        return [_from_files(each, what, kind) for each in given]
    if isinstance(given, str):
        output, _, text = given.rpartition("=")
        if found := named_in_file(text, what, kind):
            return _from_files({output: found} if output else found, what, kind)
    if isinstance(given, Loss):
        refuse_plain({"": given}, "a sweep sends its workers only data.")
    return given


def _identity(thing: Any) -> Any:
    """Plain values go by value, and objects, whose printed forms may agree, by identity."""
    if isinstance(thing, dict):
        return {key: _identity(value) for key, value in thing.items()}
    if isinstance(thing, list):
        return [_identity(each) for each in thing]
    return thing if isinstance(thing, str | int | float | None) else {id(thing)}


def _put(tree: dict[str, Any], key: Key, value: Any) -> None:
    for word in key.place[:-1]:
        tree = tree.setdefault(word, {})
        if not isinstance(tree, dict):
            break
    if not isinstance(tree, dict) or key.place[-1] in tree:
        raise InputError(f"'{key.name}' overlaps another key. Give the whole or its parts.")
    tree[key.place[-1]] = deepcopy(value) if isinstance(value, dict) else value


def _bytes_for(network: Netlist, counted: bool) -> int:
    if counted:
        return BYTES_PER_VALUE * network.structure.graph.signals
    return BYTES_PER_LINK * len(network.source)


def _check_names(
    network: Netlist, construction: ConstructionSource, prune: bool | None, hardware: Hardware
) -> None:
    """Whether the links and elements that the hardware names are in this circuit."""
    flaws = hardware.imperfections
    if hardware.delay.element or flaws.cut or flaws.stuck or flaws.dead:
        chip = Chip(Wiring.of(wire(network, construction, prune)), hardware)
        _ = chip.stuck, chip.dead, delays_of(chip.circuit, hardware.delay)


def _data(source: DataSource, network: Netlist, reading: dict[str, Any]) -> Data:
    return load_data(source, network, Reading.parse(reading, ""), recipe_of(network).coding)


def _hardware(usual: Hardware, file: HardwareSource, settings: HardwareSource) -> Hardware:
    return usual.changed(file).changed(settings)
