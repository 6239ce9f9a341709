"""The compiled engine's results beside the reference engine's."""

from dataclasses import replace

import numpy as np

from selfdual.engines import compiled, reference
from selfdual.engines.job import Learned


def assert_same_words(expected, actual):
    if expected.dtype.kind == "i":
        np.testing.assert_array_equal(actual, expected)
    else:
        scale = np.abs(expected).max(initial=1)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12 * scale)


def assert_same_trace(job):
    expected = reference.run(job)
    # With no probes, the compiled engine takes a layer at a time, if it can.
    for probes in dict.fromkeys([0, len(job.probes)]):
        actual = compiled.run(replace(job, probes=job.probes[:probes]))
        for name in ("start", "end", "sent", "arrival"):
            ticks = getattr(actual.schedule, name), getattr(expected.schedule, name)
            np.testing.assert_array_equal(*ticks, err_msg=name)
        for name in ("outputs", "input_gradients", "parameter_gradients", "overflows"):
            assert_same_words(getattr(expected, name), getattr(actual, name))
        assert (actual.stored, actual.hazard) == (expected.stored, None)
    assert_same_words(expected.probed, actual.probed)
    return actual


def assert_learn_alike(lesson, parameters, inputs, targets):
    """Returns the overflows by layer."""
    results = []
    for engine in (reference, compiled):
        state = np.zeros((len(lesson.optimiser.state), len(parameters)), parameters.dtype)
        learned, rows = Learned(parameters.copy(), state, 5), np.arange(len(inputs))[::-1]
        outputs, overflows = engine.trainer(lesson)(learned, inputs, targets, rows)
        counted = np.array(learned.samples)
        results.append((outputs, overflows, learned.parameters, learned.state, counted))
    for expected, actual in zip(*results, strict=True):
        assert_same_words(expected, actual)
    return overflows
