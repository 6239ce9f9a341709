from collections.abc import Callable
from typing import Any

import click

from selfdual.api.training import train
from selfdual.cli import options
from selfdual.errors import InputError
from selfdual.hardware.validation import Settings
from selfdual.rules.losses import LOSSES
from selfdual.rules.updates import STATES, Optimiser
from selfdual.training.settings import Strengths, TrainingSettings


def _default(settings: type[Settings], name: str) -> str:
    return f"[default: {settings.model_fields[name].default}]"


def _by_layer(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    found = {name or "*": value for name, _, value in (text.rpartition("=") for text in texts)}
    if len(found) < len(texts):
        raise InputError(f"--{option.name} is given twice for the same layers. Give one.")
    return found or None


def _strengths(*given: Any) -> Strengths | None:
    strengths = {name: click.FLOAT(number) for name, number in (_by_layer(*given) or {}).items()}
    return strengths if strengths.keys() - {"*"} else strengths.get("*")


def _regulariser(name: str) -> Callable[[options.Command], options.Command]:
    return click.option(
        f"--{name.lower()}",
        metavar="[LAYER=]S",
        multiple=True,
        callback=_strengths,
        help=f"Strength of the {name} regulariser, for all or for some layers.",
    )


@click.command("train")
@options.network()
@click.argument("data")
@click.option(
    "--target", metavar="COLUMN", multiple=True, help="A table's target.  [default: the last]"
)
@click.option("--ignore", metavar="COLUMN", multiple=True, help="A column that is not an input.")
@click.option(
    "--missing",
    type=click.Choice(["drop", "mean"], case_sensitive=False),
    help="Drop rows with empty cells, or fill those with the mean.",
)
@options.header
@options.decimal
@click.option("--epochs", type=int, metavar="N", help="[default: until it stops gaining]")
@click.option(
    "--batch",
    type=int,
    metavar="N",
    help=f"Samples per update.  {_default(TrainingSettings, 'batch')}",
)
@click.option(
    "--rate",
    type=float,
    metavar="R",
    help="Multiplies the batch's summed gradient.  [default: measured on the network]",
)
@click.option(
    "--optimiser",
    "--optimizer",
    metavar="NAME",
    help=f"{', '.join(STATES)}, or file.py:Name.  {_default(Optimiser, 'name')}",
)
@click.option(
    "--momentum",
    type=float,
    metavar="M",
    help=f"Also Adam's first beta.  {_default(Optimiser, 'momentum')}",
)
@click.option(
    "--beta2", type=float, metavar="B", help=f"Adam's second.  {_default(Optimiser, 'beta2')}"
)
@_regulariser("L1")
@_regulariser("L2")
@click.option(
    "--regulariser",
    metavar="[LAYER=]R",
    multiple=True,
    callback=_by_layer,
    help="Your own, as file.py:Name.",
)
@click.option("--freeze", metavar="LAYER", multiple=True, help="A layer or parameter to keep.")
@click.option(
    "--loss",
    metavar="[OUTPUT=]L",
    multiple=True,
    help=f"{', '.join(LOSSES)}, or file.py:Name.  [default: to suit the targets]",
)
@click.option(
    "--loss-weight",
    "loss_weights",
    type=float,
    metavar="W",
    multiple=True,
    help="One for each loss.  [default: 1/n]",
)
@click.option("--auxiliary", metavar="OUTPUT", multiple=True, help="An output for training only.")
@click.option(
    "--test-share",
    type=float,
    metavar="S",
    help=f"Rows to hold out.  {_default(TrainingSettings, 'test_share')}",
)
@click.option(
    "--scale/--no-scale",
    default=None,
    help="Bring the data within ±1.  [default: unless the network is already trained]",
)
@click.option("--shuffle/--no-shuffle", default=None, help="For each epoch.  [default: shuffle]")
@click.option("--out", metavar="DIR", help="Save the run here as it goes.")
@click.option("--resume", is_flag=True, help="Go on with the run in DIR.")
@click.option("--overwrite", is_flag=True, help="Replace the run in DIR.")
@click.option("--plot", metavar="FILE", help="Draw the learning curve: .png, .svg or .pdf.")
@click.option("--report", metavar="FILE.html", help="Write one page with the curve and diagnosis.")
@click.option("--csv", metavar="FILE.csv", help="Write the scores after each epoch.")
@options.latex
@options.figsize
@options.construction()
@options.prune
@options.hardware
@click.option(
    "--bits",
    metavar="N|S,G,W",
    help="Word lengths of signals, gradients and weights. Each layer's points are placed for you.",
)
@options.folding
@options.engine
@options.as_json
def command(as_json: bool, **settings: Any) -> None:
    """Learn from DATA on the simulated chip.

    DATA is a table (CSV, TSV, Parquet), an .npz file that holds x and y, or digits, iris, wine or
    breast-cancer. For a saved run, the defaults are the settings that it was trained with.
    """
    settings["auxiliary"] = settings["auxiliary"] or None
    files, figsize = options.files_in(settings), settings.pop("figsize")
    training = train(**settings)
    try:
        options.write(training, files, figsize=figsize)
    finally:  # a long run's result is not to be lost for a picture
        options.show(training, as_json)
