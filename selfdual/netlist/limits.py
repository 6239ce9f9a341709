"""How large a network may be if it is to be unrolled. Checked before its arrays are made."""

import os

from selfdual.errors import InputError, TooBigError
from selfdual.memory import memory_limit

SETTING = "SELFDUAL_MAX_LINKS"
BYTES_PER_LINK = 400  # at the peak of running the largest construction, per described link
MOST_LINKS = 2**31 // 16  # so that every construction's links can be numbered in int32


def most_links() -> int:
    setting = os.environ.get(SETTING, "")
    if setting and not setting.isdecimal():
        raise InputError(f"{SETTING} must be a whole number of links, not '{setting}'.")
    return min(int(setting) if setting else memory_limit() // BYTES_PER_LINK, MOST_LINKS)


def check_size(links: int, what: str, products: int) -> None:
    """Refuse to unroll `what` if it has more links than the limit."""
    if links <= (limit := most_links()):
        return
    size = f"{links:,} links" + f" ({products:,} multiply-adds)" * bool(products)
    if links > MOST_LINKS:
        cause = f"no more than {MOST_LINKS:,} can be run"
    elif os.environ.get(SETTING):
        cause = f"{SETTING} allows {limit:,}"
    else:
        cause = f"the memory holds {limit:,} ({SETTING} sets another limit)"
    raise TooBigError(
        f"{what} is too big to run element by element: it has {size}, and {cause}. "
        "`compare` can still count it, at order 1 and with no engine named. `simulate` and `train` "
        "can run it with no imperfections, stochastic rounding, probes or pictures."
    )
