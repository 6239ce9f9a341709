from typing import Any

import click

from selfdual.api.networks import wire
from selfdual.api.run import Run
from selfdual.api.samples import input_rows
from selfdual.api.simulation import HazardError, simulate
from selfdual.cli import options
from selfdual.data.tables import Reading
from selfdual.errors import InputError, unknown
from selfdual.netlist.netlist import Netlist
from selfdual.views.drawing import FigureSize
from selfdual.views.recording import TickRange, check_window, chosen_inlets
from selfdual.views.traces import traced_inlets
from selfdual.wiring.circuit import Circuit

MOST_PROBED = 64


@click.command("simulate")
@options.network()
@click.option(
    "--input",
    "inputs",
    metavar="FILE",
    help=".npy, .npz or a table, sample axis first.  [default: one random sample]",
)
@click.option(
    "--set",
    "assignments",
    metavar="NAME=V",
    multiple=True,
    help="An input or a parameter: one number, or several with commas.",
)
@click.option(
    "--backward", metavar="G", help="Feed this dF/dy into the outputs: numbers or a file."
)
@click.option(
    "--target", metavar="F", help="Targets of the squared error: numbers or a file.  [default: 0]"
)
@click.option("--forward-only", is_flag=True, help="Run no backward wave.")
@options.header
@options.decimal
@options.interval
@click.option("--steps", is_flag=True, help="Print each firing of the first sample.")
@click.option("--plot", metavar="FILE", help="Draw the timeline: .png, .svg or .pdf.")
@click.option("--schematic", metavar="FILE", help="Draw the circuit: .png, .svg or .pdf.")
@click.option("--report", metavar="FILE.html", help="Write one offline page with all of this.")
@click.option("--vcd", metavar="FILE.vcd", help="Write the signals for a waveform viewer.")
@click.option("--csv", metavar="FILE.csv", help="Write the signals as a table.")
@click.option(
    "--signals",
    metavar="PATTERN",
    multiple=True,
    help="The links to draw or write, such as 'layer1.*'.  [default: all]",
)
@click.option(
    "--ticks", metavar="FIRST:LAST", help="The ticks to draw.  [default: the first six samples]"
)
@options.figsize
@options.construction()
@options.prune
@options.hardware
@options.folding
@options.engine
@options.as_json
def command(
    network: Netlist,
    inputs: str | None,
    assignments: tuple[str, ...],
    construction: str | None,
    prune: bool | None,
    steps: bool,
    signals: tuple[str, ...],
    ticks: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Send samples forward and gradients back through one circuit."""
    options.refuse_if_folded(
        "interval", "steps", "schematic", "report", "vcd", "csv", "signals", "ticks"
    )
    files, figsize = options.files_in(settings), settings.pop("figsize")
    window = None if ticks is None else _window(ticks)
    if window and not (files["plot"] or files["report"]):
        raise InputError("--ticks applies to a timeline. Add --plot or --report.")
    if signals and not any(path for option, path in files.items() if option != "schematic"):
        raise InputError("--signals applies to --plot, --report, --vcd and --csv. Add one of them.")
    assigned = _assigned(assignments, network)
    parameters = {name: each for name, each in assigned.items() if name not in _inputs(network)}
    reading = Reading(header=settings["header"], decimal=settings["decimal"])
    given: dict[str, Any] = {} if inputs is None else input_rows(inputs, network, reading)
    given |= {name: each for name, each in assigned.items() if name not in parameters}
    for name in ("backward", "target"):
        settings[name] = settings[name] and (_numbers(settings[name]) or settings[name])

    network = network.with_parameters(parameters)
    if signals:
        traced = bool(files["vcd"] or files["csv"])
        settings["probe"] = _probes(wire(network, construction, prune), signals, traced)
    try:
        run = simulate(network, given, construction=construction, prune=prune, **settings)
    except HazardError as error:
        if error.run:
            _write(error.run, files, signals, window, figsize)
        raise
    told = run.steps() if steps else None
    _write(run, files, signals, window, figsize)
    if as_json:
        content = run.to_json()
        if told:
            content["steps"] = [
                dict(zip(("ticks", "element", "does"), row, strict=True)) for row in told.rows
            ]
        click.echo(options.json_text(content))
    else:
        click.echo(f"{told.text()}\n\n{run}" if told else run)


def _inputs(network: Netlist) -> list[str]:
    return [*network.model_inputs | network.inputs]


def _assigned(assignments: tuple[str, ...], network: Netlist) -> dict[str, list[float]]:
    assigned: dict[str, list[float]] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.rpartition("="))
        if not name or (values := _numbers(text)) is None:
            raise InputError(f"--set takes NAME=NUMBER or NAME=N1,N2,..., not '{assignment}'.")
        if name not in _inputs(network) and name not in network.parameters:
            raise unknown("input or parameter", name, [*_inputs(network), *network.parameters])
        if name in assigned:
            raise InputError(f"--set gives '{name}' twice. For several values, write {name}=1,2.")
        assigned[name] = values
    return assigned


def _window(text: str) -> TickRange:
    first, _, last = text.partition(":")
    match options.whole_number(first or "0"), options.whole_number(last):
        case int(start), int(stop):
            return check_window((start, stop))
    raise InputError(f"--ticks takes FIRST:LAST, such as 0:40, not '{text}'.")


def _probes(circuit: Circuit, signals: tuple[str, ...], traced: bool) -> tuple[str, ...]:
    """A few links are recorded during the run. Many are found afterwards, in level memory."""
    if not traced:
        chosen_inlets(circuit, signals)  # a misspelt name is refused before the run
        return ()
    return signals if len(traced_inlets(circuit, signals)) <= MOST_PROBED else ()


def _write(
    run: Run,
    files: dict[str, str | None],
    signals: tuple[str, ...],
    window: TickRange | None,
    figsize: FigureSize,
) -> None:
    if window:  # ticks outside the run are refused before any file is written
        run.recording.drawn(window)
    options.write(run, files, signals=signals, ticks=window, figsize=figsize)


def _numbers(text: str) -> list[float] | None:
    try:
        return [float(each) for each in text.strip("[]").split(",")]
    except ValueError:
        return None
