"""The folder that a run is saved in. A run that is there stays until another has finished."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from selfdual.errors import InputError
from selfdual.files import FilePath, locked, replacing
from selfdual.hardware.settings import Hardware
from selfdual.training import saved
from selfdual.training.divergence import DivergenceError
from selfdual.training.loop import Progress, has_ended
from selfdual.training.plan import TrainingPlan

UNFINISHED = "unfinished.npz"


@dataclass(frozen=True)
class RunFolder:
    file: Path
    meanwhile: Path  # where the run is saved until it has finished
    earlier: saved.Saved | None  # the run to resume
    outdated: list[Path]  # the hardware files of the run that is there

    def save(self, plan: TrainingPlan, progress: Progress, digests: dict[str, str]) -> None:
        finished = has_ended(plan, progress)
        saved.save(self.file if finished else self.meanwhile, plan, progress, digests)
        if finished:
            self.file.with_name(UNFINISHED).unlink(missing_ok=True)

    def save_hardware(self, hardware: Hardware) -> Path:
        """Under a name that no other file has, unless that one says just the same."""
        text, folder = hardware.toml().encode(), self.file.parent
        paths = (folder / f"hardware{f'-{n}' * (n > 1)}.toml" for n in count(1))
        for each in self.outdated:
            each.unlink(missing_ok=True)
        path = next(
            p for p in paths if not os.path.lexists(p) or (p.is_file() and p.read_bytes() == text)
        )
        with replacing(path) as scratch:
            scratch.write_bytes(text)
        return path


def _own_hardware(file: Path) -> list[Path]:
    """Those beside a run that say just what it would write."""
    with suppress(InputError, OSError):
        if paths := [each for each in file.parent.glob("hardware*.toml") if each.is_file()]:
            text = saved.read_file(file).network.recipe.hardware.toml().encode()
            return [each for each in paths if each.read_bytes() == text]
    return []


def to_resume(out: FilePath) -> saved.Saved | None:
    file = saved.file_of(out)
    found = (each for each in (file.with_name(UNFINISHED), file) if os.path.lexists(each))
    return next(map(saved.read_file, found), None)


@contextmanager
def run_folder(out: FilePath | None, resume: bool, overwrite: bool) -> Iterator[RunFolder | None]:
    """While it is open, no other command can save there."""
    if resume and overwrite:
        raise InputError("Give only one of resume and overwrite.")
    if out is None and (resume or overwrite):
        raise InputError("Resume and overwrite are for a saved run. Name its folder with --out.")
    if out == "":
        raise InputError("The folder for the run has no name. Give one, or '.' for this folder.")
    if out is None:
        yield None
        return
    file = saved.file_of(out)
    beside = file.with_name(UNFINISHED)
    with locked(file.parent):
        taken = os.path.lexists(file) or os.path.lexists(beside)
        if taken and not (resume or overwrite):
            raise InputError(
                f"{out} already holds a run. Add --resume to go on with it or --overwrite to "
                "replace it, or name another folder."
            )
        earlier = to_resume(out) if resume else None
        goes_on = earlier and not earlier.finished and not os.path.lexists(beside)
        interrupted = beside.read_bytes() if beside.is_file() else None
        try:
            yield RunFolder(
                file, beside if taken and not goes_on else file, earlier, _own_hardware(file)
            )
        except DivergenceError:  # this run may have been saved over the interrupted one
            if interrupted is None:
                beside.unlink(missing_ok=True)
            else:
                with replacing(beside) as scratch:
                    scratch.write_bytes(interrupted)
            raise
