from typing import Any

import click

from selfdual.api.comparison import compare
from selfdual.cli import options
from selfdual.errors import InputError
from selfdual.views.tables import as_text


@click.command("compare")
@options.network(notes=False)
@options.construction("the first three", multiple=True)
@click.option("--all", "rivals", is_flag=True, help="Add the paired, embedded and lean rivals.")
@click.option(
    "--order", type=click.IntRange(1, 2), default=1, metavar="1|2", help="2 for second derivatives."
)
@options.prune
@options.hardware
@options.folding
@click.option("--loss", metavar="NAME", help="If folded.  [default: a run's, or squared-error]")
@click.option("--batch", type=int, metavar="N", help="If folded.  [default: a run's, or 1]")
@click.option("--rate", type=float, metavar="R", help="If folded.  [default: a power of two]")
@options.engine
@click.option("--full", is_flag=True, help="Print every row, and not only those that matter most.")
@click.option("--layers", is_flag=True, help="Also print links and elements by layer.")
@click.option("--report", metavar="FILE.html", help="Write one page with costs and pictures.")
@click.option("--plot", metavar="FILE", help="Draw the timelines: .png, .svg or .pdf.")
@click.option("--schematic", metavar="FILE", help="Draw the circuits: .png, .svg or .pdf.")
@click.option("--csv", metavar="FILE.csv", help="Write all figures, per-layer ones included.")
@options.latex
@options.figsize
@options.as_json
def command(
    construction: tuple[str, ...],
    rivals: bool,
    full: bool,
    layers: bool,
    as_json: bool,
    **settings: Any,
) -> int:
    """Count what each construction costs. In a small network, also check its gradient."""
    if construction and rivals:
        raise InputError("Give --construction or --all, not both.")
    options.refuse_if_folded("schematic")
    files, figsize = options.files_in(settings), settings.pop("figsize")
    comparison = compare(constructions=construction or ("all" if rivals else ()), **settings)
    options.write(comparison, files, figsize=figsize)
    if as_json:
        options.show(comparison, as_json)
    else:
        click.echo(as_text([*comparison.blocks(full), *[comparison.layer_table()] * layers]))
    return int(not comparison.passed)
