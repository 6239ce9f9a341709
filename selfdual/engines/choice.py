"""Which engine runs a job."""

from importlib import import_module
from typing import Protocol, cast

from selfdual.engines.job import Job, Trace, Trainer, TrainingJob
from selfdual.errors import unknown

ENGINES = ("reference", "compiled")
# About as many link crossings as SimPy gets through while code is being made.
SMALL = 10_000


class Engine(Protocol):
    def run(self, job: Job) -> Trace: ...

    def trainer(self, training: TrainingJob) -> Trainer: ...


def choose(engine: str, crossings: int) -> str:
    """The name of the engine for a job in which so many signals cross a link."""
    if engine == "auto":
        return "reference" if crossings <= SMALL else "compiled"
    if engine not in ENGINES:
        raise unknown("engine", engine, ("auto", *ENGINES))
    return engine


def engine_named(name: str) -> Engine:
    # Imported only now, since small jobs have no need of LLVM.
    return cast(Engine, import_module(f"selfdual.engines.{name}"))
