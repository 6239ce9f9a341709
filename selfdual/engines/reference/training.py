"""Training on the reference engine: a run for each batch, then the update."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.job import Job, Learned, Overflows, Trainer, TrainingJob, Update
from selfdual.engines.reference.simulation import Simulation
from selfdual.engines.relevance import relevant
from selfdual.hardware.draws import Purpose, bell, rounding_draw, salt, site, site_stream, stream
from selfdual.hardware.fixed import descended
from selfdual.rules.segments import WIDEST, from_real, run_fixed


def trainer(training: TrainingJob) -> Trainer:
    chip = replace(training.chip, hardware=training.chip.hardware.without_turnaround())
    none = np.empty((0, 0))
    simulation = Simulation(
        Job(chip, none, none, none, training.evaluator), relevant(training).signals
    )

    def train(
        learned: Learned, inputs: Words, targets: Words, order: NDArray[np.int64]
    ) -> tuple[Words, Overflows]:
        outputs, overflows = [], np.zeros(len(chip.netlist.layers), np.int64)
        for start in range(0, len(order), training.batch):
            rows = order[start : start + training.batch]
            data = learned.parameters, inputs[rows], targets[rows]
            simulation.run(Job(chip, *data, training.evaluator, first_sample=learned.samples))
            answers, gradients, _ = simulation.results()
            outputs.append(answers)
            overflows += simulation.world.overflows
            summed = gradients[:, inputs.shape[1] :].sum(axis=0)
            for update in training.updates:
                overflows[update.layer] += _apply(
                    training, update, learned, summed[update.parameters]
                )
            learned.samples += len(rows)
        return np.concatenate(outputs), overflows

    return train


def _apply(training: TrainingJob, update: Update, learned: Learned, gradient: Words) -> int:
    """Change one tensor, and return how many of its weights overflowed."""
    chip, own, program = training.chip, update.parameters, update.program
    arithmetic, weights, state = chip.arithmetic, learned.parameters[own], learned.state[:, own]
    keys, noise = np.arange(own.start, own.stop), np.zeros(len(weights))
    if deviation := chip.hardware.imperfections.update_noise:
        noise = bell(stream(chip.seed, Purpose.UPDATE_NOISE, learned.samples), keys) * deviation

    if not isinstance(arithmetic, Fixed):
        if program:
            change, *kept = program(weights, gradient, noise, *state)
            state[:] = _stacked(kept, weights)
        weights -= change if program else training.optimiser.rate * gradient
        return 0

    if program:
        wide = (arithmetic.widened(each, WIDEST) for each in (weights, gradient))
        change, *kept = run_fixed(program, [*wide, from_real(noise, WIDEST), *state], WIDEST)
        state[:], exact = _stacked(kept, weights), WIDEST.fraction
    else:
        (multiplier, shift), form = training.optimiser.fixed_rate(), update.formats.backward
        change, exact = multiplier * (gradient >> arithmetic.zeros(form)), form.fraction + shift
    now = site_stream(site(chip.seed, Purpose.UPDATE_ROUNDING), learned.samples)
    fit, up = arithmetic.step_fit(update.formats.forward, exact)
    weights[:], overflowed = descended(weights, change << up, fit, rounding_draw(now, salt(keys)))
    return int(overflowed.sum())


def _stacked(state: Sequence[Any], weights: Words) -> Words:
    """A rule may set some of its state to a constant."""
    return np.reshape(np.broadcast_arrays(weights, *state)[1:], (len(state), len(weights)))
