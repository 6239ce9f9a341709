"""The results of finished points by fingerprint, kept so that they survive a kill."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from selfdual.errors import InputError
from selfdual.sweeps.commands import Figures
from selfdual.sweeps.folder import LEDGER


@dataclass(frozen=True)
class Ledger:
    database: sqlite3.Connection

    def find(self, point: str) -> Figures | None:
        row = self.database.execute(
            "SELECT figures FROM points WHERE point = ?", [point]
        ).fetchone()
        return json.loads(row[0]) if row else None

    def keep(self, point: str, figures: Figures) -> None:
        self.database.execute("REPLACE INTO points VALUES (?, ?)", [point, json.dumps(figures)])


@contextmanager
def ledger_in(folder: Path | None) -> Iterator[Ledger]:
    """With no folder, it is kept in memory."""
    path = folder / LEDGER if folder else ":memory:"
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Name another folder.") from None
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS points (point TEXT PRIMARY KEY, figures)")
            yield Ledger(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"Cannot keep finished points in {path}: {error}. Name another folder or, if the file "
            "is damaged, delete it."
        ) from None
