"""The constructions by name."""

from selfdual.describe.scripts import named_in_file
from selfdual.errors import InputError, unknown
from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import feedback, loaded, self_dual, unified

type ConstructionSource = str | Construction

_PLAIN = (self_dual.self_dual, loaded.loaded, unified.unified)
_RIVALS = (self_dual.paired, loaded.embedded, loaded.lean, unified.lean)
BUILT_IN = {each.name: each for each in (*_PLAIN, *_RIVALS, feedback.alignment, feedback.direct)}
CONSTRUCTIONS = tuple(name for name, each in BUILT_IN.items() if not each.approximate)
PLAIN = tuple(each.name for each in _PLAIN)
DEFAULT = PLAIN[0]


def construction_of(source: ConstructionSource) -> Construction:
    """A name, `file.py:Name` or the construction itself."""
    if isinstance(source, str):
        found = named_in_file(source, "construction", Construction)
        if not (found := found or BUILT_IN.get(source.strip().lower())):
            raise unknown("construction", source, BUILT_IN)
        source = found
    if not isinstance(source, Construction):
        raise InputError(
            f"{source!r} is not a construction. Name one, or make one with @sd.construction."
        )
    if BUILT_IN.get(source.name.lower(), source) is not source:
        raise InputError(f"'{source.name}' is a built-in construction. Give yours another `name`.")
    return source


def name_or_own(construction: Construction) -> ConstructionSource:
    return construction.name if construction.name in BUILT_IN else construction
