"""How large a layer graph may be. Checked before its arrays are made."""

from selfdual.errors import TooBigError
from selfdual.memory import memory_limit

MOST_VALUES = 2**30  # signals and weights in all, so that they can be numbered in int32
BYTES_PER_VALUE = 16
WORKING_COPIES = 4  # of the tensor that is being worked on


def check_values(tensor: int, what: str, before: int = 0) -> None:
    """Refuse `what` if a tensor of this size is too much, after so many signals and weights."""
    limit = min(memory_limit() // BYTES_PER_VALUE, MOST_VALUES)
    if before + WORKING_COPIES * tensor > limit:
        raise TooBigError(
            f"{what} is too big even to count: it needs at least {before + tensor:,} signals and "
            f"weights. The limit here is {limit:,} in all, and a quarter of the rest in one tensor."
        )
