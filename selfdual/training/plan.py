"""A plan of training: a chip, encoded rows and every setting."""

from dataclasses import dataclass
from functools import cached_property

from selfdual.data.holding_out import Rows, Split
from selfdual.engines.arithmetic import Words
from selfdual.engines.chip import Chip
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Trainer, TrainingJob
from selfdual.graph.arrays import Floats
from selfdual.graph.nodes import Basic
from selfdual.netlist.netlist import Netlist
from selfdual.training.probes import Forward
from selfdual.training.scores import Scorer
from selfdual.training.settings import Recipe
from selfdual.wiring.wired import Wiring

MOST_POINTS = 100  # of a history
SAMPLES_SCORED = 2048  # the latest of an epoch


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    wiring: Wiring
    recipe: Recipe
    ideal: Recipe  # in float64 with no imperfections, and with the rate that this would get
    scorer: Scorer
    inputs: Floats  # (row, signal), scaled
    targets: Floats
    rows: Split
    row_numbers: Rows  # in the user's data, of which some rows may have been dropped
    engine: str
    notes: tuple[str, ...]

    @property
    def netlist(self) -> Netlist:
        return self.wiring.netlist

    @property
    def samples(self) -> int:
        return self.recipe.epochs * len(self.rows.training)

    @cached_property
    def chip(self) -> Chip:
        return Chip(self.wiring, self.recipe.hardware, self.recipe.seed)

    @cached_property
    def training(self) -> TrainingJob:
        how = self.scorer.evaluator, self.recipe.optimiser, self.recipe.used_batch
        return TrainingJob(self.chip, *how, samples=self.samples, may_go_on=True)

    @cached_property
    def trainer(self) -> Trainer:
        return engine_named(self.engine).trainer(self.training)

    @cached_property
    def forward(self) -> Forward:
        rows = len(self.rows.test) + len(self.rows.validation)
        samples = min(self.recipe.epochs + 1, MOST_POINTS) * rows + SAMPLES_SCORED
        return Forward(self.chip, self.engine, samples, may_go_on=True)

    @cached_property
    def loaded(self) -> dict[str, tuple[Words, int]]:
        """What is put on the chip as words, and how many of each were saturated."""
        encode = self.chip.encode
        return {
            "inputs": encode(self.inputs, Basic.input),
            "targets": encode(self.targets, Basic.output),
            "starting weights": encode(self.netlist.flat_parameters(), Basic.parameter),
        }

    def words(self, rows: Rows | slice = slice(None)) -> tuple[Words, Words]:
        """The inputs and the targets of these rows."""
        return self.loaded["inputs"][0][rows], self.loaded["targets"][0][rows]

    def skill(self, parameters: Words, rows: Rows) -> float:
        return self.scorer.skill(self.forward(parameters, *self.words(rows)), self.targets[rows])
