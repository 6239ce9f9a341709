"""Settings from Python or a TOML file, with mistakes reported in the user's words."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from selfdual.errors import InputError, unknown

LONGEST = 50_000_000  # characters, so that a data file named by mistake is refused quickly


class Settings(BaseModel):
    """A table of settings that refuses keys it does not have."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return table

    @classmethod
    def parse(cls, table: Any, origin: str) -> Self:
        """Validate `table`. A mistake raises InputError, starting with `origin`."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            cause = first.get("ctx", {}).get("error") or f"{first['msg']}, not {first['input']!r}."
            if first["type"] == "missing":
                cause = "This key is required."
            elif first["type"] == "model_type":
                cause = f"This must be a table of settings, not {first['input']!r}."
            raise InputError(": ".join(filter(None, (origin, place, str(cause))))) from None

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        return cls.parse(read_toml(path), str(path))


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST + 1)
        if len(text) > LONGEST:
            raise ValueError(f"it has more than {LONGEST:,} characters")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
