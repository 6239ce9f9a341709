from typing import Any

import click

from selfdual.api.checking import check
from selfdual.cli import options
from selfdual.netlist.netlist import Netlist
from selfdual.views.drawing import FigureSize


@click.command("check")
@options.network(required=False)
@options.construction("the first three")
@click.option("--loss", metavar="L", help="Check this loss or evaluator: a name, or file.py:Name.")
@click.option("--plot", metavar="FILE", help="Draw the slopes that fail: .png, .svg or .pdf.")
@options.figsize
@options.engine
@options.as_json
def command(
    network: Netlist | None, plot: str | None, figsize: FigureSize, as_json: bool, **settings: Any
) -> int:
    """Check backward rules against finite differences.

    With NETWORK, checks its elements' rules and its circuits; without, every built-in element.
    """
    result = check(network, **settings)
    options.write(result, {"plot": plot}, figsize=figsize)
    options.show(result, as_json)
    return int(not result.passed)
