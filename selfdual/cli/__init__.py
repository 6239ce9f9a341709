"""The command line: each command is a thin module around one Python call."""

import io
import logging
import sys

import click

from selfdual.api.simulation import HazardError
from selfdual.cli import check, compare, export, simulate, sweep, train
from selfdual.errors import InputError, StallError
from selfdual.training.divergence import DivergenceError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="selfdual")
def selfdual() -> None:
    """Simulate neural hardware that learns on the chip, and count what it costs.

    NETWORK is layer sizes (64-32-10), model.onnx, file.py:Name, a saved run, 'chain', or one
    element (synapse).
    """


for module in (compare, simulate, check, train, sweep, export):
    selfdual.add_command(module.command)


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack a letter
    log = logging.getLogger("selfdual")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    try:
        return int(selfdual.main(arguments, "selfdual", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except click.Abort:
        return _say("Interrupted.", INTERRUPTED)
    except InputError as error:
        return _say(f"Error: {error}", BAD_INPUT)
    except OSError as error:  # such as a full disk under standard output
        return _say(f"Error: {error}", BAD_INPUT)
    except MemoryError:
        return _say("Error: Out of memory. Use a smaller network or fewer samples.", BAD_INPUT)
    except (HazardError, StallError, DivergenceError) as error:
        return _say(str(error), FAILED)


def _say(message: str, status: int) -> int:
    click.echo(message, err=True)
    return status
