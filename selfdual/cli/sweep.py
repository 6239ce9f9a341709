from typing import Any

import click

from selfdual.cli import options
from selfdual.sweeps import sweep


@click.command("sweep")
@click.argument("plan", metavar="PLAN.toml")
@click.option(
    "--out", metavar="DIR", help="For the table, plots and finished points.  [default: PLAN.sweep]"
)
@click.option(
    "--workers", type=int, metavar="N", help="Processes on this machine.  [default: one per core]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--report", metavar="FILE.html", help="Write one page with the best trade-offs.")
@options.latex
@options.as_json
def command(as_json: bool, **settings: Any) -> int:
    """Run compare or train over a grid of settings.

    Finished points are kept, so running a plan again runs only what is new or changed. A plan:

    \b
      command = "train"
      [grid]
      network = ["64-32-10"]
      data = ["digits"]
      fixed = ["8.4", "12.8", "16.12"]
      seed = [0, 1, 2]
    """
    options.check_files(settings)
    files = options.files_in(settings)
    result = sweep(**settings)
    options.write(result, files)
    click.echo(options.json_text(result.to_json()) if as_json else result)
    return int(not result.passed)
