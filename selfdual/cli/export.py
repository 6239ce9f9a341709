from contextlib import nullcontext
from typing import Any

import click
from click.core import ParameterSource

from selfdual.api.exporting import export_verilog
from selfdual.api.writing_onnx import onnx_file
from selfdual.cli import options
from selfdual.errors import InputError, listing, notice
from selfdual.files import replacing

FOR_ONNX = ("network", "onnx", "activation", "input_shape", "seed", "as_json")


@click.command("export")
@options.network()
@click.option("--verilog", metavar="DIR", help="Write Verilog that trains here.")
@click.option("--onnx", metavar="FILE.onnx", help="Write the network with its current weights.")
@click.option(
    "--input",
    "inputs",
    metavar="FILE",
    help="The test bench's samples: .npy, .npz or a table.  [default: random]",
)
@click.option("--target", metavar="FILE", help="Their targets.  [default: random]")
@click.option(
    "--rate", type=float, metavar="R", help="The rate of SGD.  [default: measured on the network]"
)
@click.option("--batch", type=int, metavar="N", help="Samples to a step.  [default: 1]")
@options.header
@options.decimal
@options.interval
@click.option("--overwrite", is_flag=True, help="Replace an export in DIR even if it was edited.")
@click.option("--loss", metavar="NAME", help="[default: a saved run's, or squared-error]")
@click.option("--optimiser", "--optimizer", metavar="sgd", help="In place of a saved run's own.")
@options.construction()
@options.prune
@options.hardware
@options.folding
@click.option("--route", is_flag=True, help="Also synthesise, place and route for the device.")
@options.engine
@options.as_json
def command(verilog: str | None, onnx: str | None, as_json: bool, **settings: Any) -> None:
    """Write a circuit as Verilog that trains, or the network as ONNX.

    For a saved run, the defaults are the settings that it was trained with.
    """
    if not (verilog or onnx):
        raise InputError("Say what to write: --verilog DIR, --onnx FILE.onnx, or both.")
    if not verilog:
        _say_what_is_idle()
    # The model is made first and written last, so that if either is refused, neither is written.
    content = onnx_file(settings["network"]) if onnx else b""
    with replacing(onnx) if onnx else nullcontext() as scratch:
        if scratch:
            scratch.write_bytes(content)
        export = export_verilog(folder=verilog, **settings) if verilog else None
    model = [onnx] if onnx else []
    if as_json:
        told = export.to_json() if export else {"files": []}
        click.echo(options.json_text(told | {"files": told["files"] + model}))
    else:
        click.echo("\n\n".join([str(export)] * bool(export) + [f"Wrote {path}." for path in model]))


def _say_what_is_idle() -> None:
    context = click.get_current_context()
    given = (
        option.opts[0]
        for option in context.command.params
        if option.name not in FOR_ONNX
        and context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
    )
    if idle := list(given):
        notice(f"Only --verilog takes {listing(idle)}. That has no effect on the ONNX model.")
