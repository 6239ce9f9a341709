"""How calls, models and data travel to workers. Nothing is ever unpacked from a file."""

import io
import pickle
from typing import Any

from selfdual.elements.catalogue import ELEMENTS
from selfdual.rules.losses import LOSSES

# Rules are told apart by identity, so a built-in one must arrive as the worker's own.
BUILT_IN = (*ELEMENTS.values(), *(loss.rule for loss in LOSSES.values()))
PLACES = {id(rule): place for place, rule in enumerate(BUILT_IN)}


class _Packer(pickle.Pickler):
    def persistent_id(self, thing: Any) -> int | None:
        return PLACES.get(id(thing))


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, place: int) -> Any:
        return BUILT_IN[place]


def pack(content: Any) -> bytes:
    packed = io.BytesIO()
    _Packer(packed).dump(content)
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    return _Unpacker(io.BytesIO(packed)).load()
