"""What can go wrong for a user. Anything else that is raised is a fault in selfdual."""

import logging
import shlex
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

NAMES_LISTED = 12
LONGEST_CAUSE = 300


class InputError(ValueError):
    """A network, file or setting that cannot be used. The message names the cause."""


class TooBigError(InputError):
    """A sound network that is past a size limit."""


class StallError(RuntimeError):
    """A run that ended with elements still waiting. The message says who waits for what."""


def notice(text: str) -> None:
    """Tell the user something on standard error, and go on."""
    logging.getLogger("selfdual").warning(text)


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`, with the likeliest remedy."""
    names = list(known)
    lowered = {candidate.lower(): candidate for candidate in names}
    close = get_close_matches(name.lower(), lowered, n=1)
    guess = f" Did you mean '{lowered[close[0]]}'?" if close else ""
    return InputError(f"Unknown {what} '{name}'.{guess} Choose from: {listing(names)}.")


def missing(what: str, package: str) -> InputError:
    """The error for an optional package, with a command that works from any folder."""
    # A bare `pip` may belong to another environment, and a wheel's user has no checkout.
    command = f"{shlex.quote(sys.executable)} -m pip install {package}"
    return InputError(f"{what} needs {package}. Run: {command}")


def listing(names: Iterable[str]) -> str:
    """Names joined for a message, cut short when there are many."""
    shown = list(islice(names, NAMES_LISTED + 1))
    return ", ".join(shown[:NAMES_LISTED]) + (", ..." if shown[NAMES_LISTED:] else "") or "none"


def brief(cause: object) -> str:
    """A library's own message on one line, cut short so that it cannot bury ours."""
    text = " ".join(str(cause).split())
    return text if len(text) <= LONGEST_CAUSE else f"{text[:LONGEST_CAUSE]} ..."


@contextmanager
def in_users_code(doing: str) -> Iterator[None]:
    """Whatever goes wrong inside becomes a message, which ends with the user's own line."""
    try:
        yield
    except MemoryError, TooBigError:
        raise
    except Exception as error:
        package = Path(__file__).parent
        frames = traceback.extract_tb(error.__traceback__)[1:]
        theirs = [each for each in frames if not Path(each.filename).is_relative_to(package)]
        place = "".join(f" ({Path(x.filename).name}, line {x.lineno})" for x in theirs[:1])
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{doing} {brief(cause)}{place}") from error
