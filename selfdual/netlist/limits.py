"""How large a network may be. Checked before its arrays are made."""

import os

from selfdual.errors import InputError
from selfdual.memory import memory_limit

SETTING = "SELFDUAL_MAX_LINKS"
BYTES_PER_LINK = 400  # at the peak of running the largest construction, per described link
MOST_LINKS = 2**31 // 16  # so that every construction's links can be numbered in int32


def check_size(links: int, what: str) -> None:
    """Refuse `what` if it would bring a network to more links (or values) than the limit."""
    setting = os.environ.get(SETTING, "")
    if setting and not setting.isdecimal():
        raise InputError(f"{SETTING} must be a whole number of links, not '{setting}'.")
    limit = min(int(setting) if setting else memory_limit() // BYTES_PER_LINK, MOST_LINKS)
    if links > limit:
        cause = f"{SETTING} allows" if setting else "the memory holds"
        raise InputError(
            f"{what} is too big: it needs at least {links:,} links, and {cause} {limit:,}. "
            f"Use a smaller network, or set {SETTING} (up to {MOST_LINKS:,})."
        )
