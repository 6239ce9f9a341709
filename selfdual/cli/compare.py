from typing import Any

import click

from selfdual.api.comparison import compare
from selfdual.cli import options
from selfdual.errors import InputError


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
@click.option("--layers", is_flag=True, help="Also print links and elements by layer.")
@click.option("--report", metavar="FILE.html", help="Write one page with costs and pictures.")
@click.option("--plot", metavar="FILE", help="Draw the timelines: .png, .svg or .pdf.")
@click.option("--schematic", metavar="FILE", help="Draw the circuits: .png, .svg or .pdf.")
@click.option("--csv", metavar="FILE.csv", help="Write all figures, per-layer ones included.")
@options.as_json
def command(
    construction: tuple[str, ...], rivals: bool, layers: bool, as_json: bool, **settings: Any
) -> int:
    """Count what each construction costs. In a small network, also check its gradient."""
    if construction and rivals:
        raise InputError("Give --construction or --all, not both.")
    options.refuse_if_folded("schematic", "report")
    files = {name: settings.pop(name) for name in options.WRITTEN if name in settings}
    comparison = compare(constructions=construction or ("all" if rivals else ()), **settings)
    options.write(comparison, files)
    options.show(comparison, as_json)
    if layers and not as_json:
        click.echo(f"\n{comparison.layer_table().text()}")
    return int(not comparison.passed)
