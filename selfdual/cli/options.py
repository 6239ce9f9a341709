"""The options that commands share, and how results are printed."""

import json
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Protocol, get_args

import click
import numpy as np
import pydantic_core

from selfdual.api.folded_run import refuse_unrolled
from selfdual.api.networks import load
from selfdual.describe.shapes import read_shapes
from selfdual.engines.choice import ENGINES
from selfdual.errors import InputError
from selfdual.files import same_file
from selfdual.hardware.devices import DEVICES
from selfdual.hardware.draws import WORD
from selfdual.hardware.fixed import Rounding
from selfdual.rules.converters import ACTIVATIONS
from selfdual.signatures import parameters_of
from selfdual.training.run_folder import to_resume
from selfdual.training.trained import recipe_of
from selfdual.views.destinations import check_destination
from selfdual.views.drawing import size_of
from selfdual.views.tables import shown
from selfdual.wiring.constructions import BUILT_IN

type Command = Callable[..., Any]

# The options, of any command, that name a file to write, with the kind of each.
WRITTEN = {
    "plot": "plot",
    "schematic": "plot",
    "report": "report",
    "vcd": "waveform",
    "csv": "table",
    "latex": "LaTeX table",
    "onnx": "model",
}


class HasJson(Protocol):
    def to_json(self) -> dict[str, Any]: ...


def network(required: bool = True, notes: bool = True) -> Callable[[Command], Command]:
    """NETWORK and the options that shape it. The command gets `network`, loaded, and `seed`.

    With `notes`, what an import had to decide is told on standard error. The files that the
    command is to write are checked first.
    """

    def decorate(command: Command) -> Command:
        @click.argument("network", required=required)
        @click.option(
            "--activation",
            metavar="NAME",
            help=f"For layer sizes and chain: {', '.join(ACTIVATIONS)}.  [default: tanh]",
        )
        @click.option(
            "--input-shape",
            metavar="[NAME=]N,N",
            multiple=True,
            help="One sample's shape, for file.py:Name or an ONNX file that leaves it open.",
        )
        @click.option(
            "--seed",
            type=click.IntRange(0, WORD),
            metavar="N",
            help="Decides all that is random.  [default: 0]",
        )
        @wraps(command)
        def loading(
            network: str | None, activation: str | None, input_shape: tuple[str, ...], **others: Any
        ) -> Any:
            context = click.get_current_context()
            check_files(context.params)
            shapes = {"input_shape": read_shapes(input_shape)} if input_shape else {}
            if network is None:
                if activation or input_shape:
                    raise InputError("--activation and --input-shape need a NETWORK. Name one.")
                return command(network=None, **others | {"seed": others["seed"] or 0})
            resumed = to_resume(others["out"]) if others.get("resume") and others["out"] else None
            if resumed and others["seed"] is None:
                others["seed"] = resumed.network.recipe.seed
            loaded = load(network, activation, others["seed"] or 0, **shapes)
            usual = context.obj = recipe_of(resumed.network if resumed else loaded)
            for note in loaded.notes if notes and loaded.blueprint else ():
                click.echo(shown(note), err=True)
            others["seed"] = usual.with_chip({"seed": others["seed"]}).seed
            return command(network=loaded, **others)

        return loading

    return decorate


def check_files(given: Mapping[str, Any]) -> None:
    """No file that is written may be one that the command reads, or writes for another option."""
    if given.get("figsize") and not (given.get("plot") or given.get("schematic")):
        raise InputError("--figsize applies to a picture. Ask for one, as with --plot.")
    paths = {name: text for name, text in given.items() if isinstance(text, str)}
    for option in filter(paths.__contains__, WRITTEN):
        check_destination(given[option], WRITTEN[option])
        if any(same_file(paths[option], paths[other]) for other in paths.keys() - {option}):
            raise InputError(
                f"--{option} would overwrite {given[option]}, which is in use. Name another."
            )


def whole_number(text: str) -> int | str:
    """The number if it is one; otherwise the text, for the Python call to take or refuse."""
    return int(text) if re.fullmatch(r"\s*\d{1,30}\s*", text) else text.strip().lower()


def hardware(command: Command) -> Command:
    """The options that describe the chip. The command gets `hardware`, with all of them in it."""

    @click.option(
        "--hardware", metavar="FILE.toml", help="Delays, storage, number formats and imperfections."
    )
    @click.option(
        "--fixed",
        metavar="BITS.FRACTION",
        help="Fixed point such as 16.12, or float64.  [default: float64]",
    )
    @click.option(
        "--rounding", metavar="MODE", help=f"{', '.join(get_args(Rounding))}.  [default: half-even]"
    )
    @wraps(command)
    def reading(
        hardware: str | None, fixed: str | None, rounding: str | None, **others: Any
    ) -> Any:
        if (placing := others.get("bits") is not None) and fixed:
            raise InputError("Give only one of --bits and --fixed.")
        chip = click.get_current_context().obj.with_chip({"hardware": hardware}, placing).hardware
        numbers = {"fixed": fixed, "rounding": rounding}
        if numbers := {key: value for key, value in numbers.items() if value is not None}:
            chip = chip.changed({"numbers": numbers})
        if rounding and not (placing or chip.numbers.formats):
            raise InputError(
                "--rounding applies to fixed point. Add a format, as in --fixed 16.12."
            )
        return command(hardware=chip, **others)

    return reading


def folding(command: Command) -> Command:
    multipliers = click.option(
        "--multipliers", type=int, metavar="N", help="Fold onto at most N shared multipliers."
    )
    device = click.option(
        "--device", metavar="NAME", help=f"The fastest folding that fits: {', '.join(DEVICES)}."
    )
    return multipliers(device(command))


def refuse_if_folded(*names: str) -> None:
    """Refuse these options beside --multipliers or --device."""
    given = click.get_current_context().params
    if given["multipliers"] is not None or given["device"] is not None:
        for name in names:
            if given[name] is not None and given[name] is not False and given[name] != ():
                refuse_unrolled(f"--{name}")


def construction(
    default: str = "self-dual, or a saved run's", multiple: bool = False
) -> Callable[[Command], Command]:
    """The command gets None if it is not given; `default` says what it does then."""
    return click.option(
        "--construction",
        metavar="NAME",
        multiple=multiple,
        help=f"{', '.join(BUILT_IN)}, or file.py:Name.  [default: {default}]",
    )


engine = click.option(
    "--engine",
    type=click.Choice(["auto", *ENGINES], case_sensitive=False),
    default="auto",
    help="SimPy is the reference; auto uses it for small jobs.",
)
interval = click.option(
    "--interval",
    type=whole_number,
    metavar="N|auto",
    help="Start a sample every N ticks.  [default: one at a time]",
)
prune = click.option(
    "--prune/--no-prune", default=None, help="Leave out backward hardware that trains no parameter."
)
header = click.option(
    "--header/--no-header", default=None, help="Whether a table has one, where that is unclear."
)
decimal = click.option(
    "--decimal",
    type=click.Choice(["point", "comma"], case_sensitive=False),
    help="A table's decimal sign, where that is unclear.",
)
figsize = click.option(
    "--figsize",
    metavar="W[,H]",
    callback=lambda _, __, text: text and size_of([*map(click.FLOAT, text.split(","))]),
    help="A picture's size in inches, such as 3.4 for a column.",
)
latex = click.option("--latex", metavar="FILE.tex", help="Write the printed tables for LaTeX.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables.")


def show(result: HasJson, as_json: bool) -> None:
    click.echo(json_text(result.to_json()) if as_json else result)


def files_in(settings: dict[str, Any]) -> dict[str, str | None]:
    """Takes the options that name a file to write out of a command's settings."""
    return {name: settings.pop(name) for name in WRITTEN if name in settings}


def write(result: Any, files: Mapping[str, str | None], **choices: Any) -> None:
    """Write a result's views, each with those of `choices` that it takes.

    Call it before printing, so that a closed pipe loses no file.
    """
    for option, path in files.items():
        if path:
            names = {"plot": "plot" if hasattr(result, "plot") else "timeline"}
            method = getattr(
                result, (names | {"csv": "to_csv", "latex": "to_latex"}).get(option, option)
            )
            taken = parameters_of(method)
            method(path, **{name: each for name, each in choices.items() if name in taken})
            click.echo(f"Wrote {shown(path)}", err=True)


def json_text(content: Any) -> str:
    """Strict JSON in ASCII, which any terminal passes on. What is not finite becomes null."""
    text = pydantic_core.to_json(
        content, inf_nan_mode="null", fallback=lambda x: np.asarray(x).tolist()
    )
    return re.sub(r"[^\0-~]+", lambda found: json.dumps(found[0])[1:-1], text.decode())
