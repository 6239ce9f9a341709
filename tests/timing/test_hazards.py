"""Overlapping samples, on circuits small enough for paper."""

import numpy as np
import pytest

import selfdual as sd


def hazard(network, samples, interval, engine, construction="self-dual", **hardware):
    with pytest.raises(sd.HazardError) as caught:
        sd.simulate(
            sd.wire(network, construction),
            np.ones(samples),
            interval=interval,
            hardware=hardware,
            engine=engine,
        )
    return str(caught.value)


def test_the_two_waves_collide_on_a_two_way_link(engine):
    # Sample 0's gradient leaves the synapse at tick 9, just when sample 1's input is sent.
    assert hazard("synapse", 2, 9, engine) == (
        "Hazard at tick 9: link collision at link 'synapse.x', between samples 0 and 1. "
        "Sample 1's forward signal (ticks 9 to 10) met sample 0's backward signal (ticks 9 to 10). "
        "The nearest safe interval is 10."
    )


def test_an_element_is_asked_to_work_while_busy(engine):
    assert hazard("tanh", 2, 3, engine, "unified") == (
        "Hazard at tick 4: busy element at element 'tanh', between samples 0 and 1. "
        "Sample 1's forward work (ticks 4 to 8) met sample 0's forward work (ticks 1 to 5). "
        "The nearest safe interval is 4. Every interval from 1 to 3 fails."
    )


def test_a_stored_value_is_overwritten(engine):
    # The first synapse holds x from tick 1 until tick 25.
    assert hazard("chain", 3, 10, engine, storage={"depth": 2}).startswith(
        "Hazard at tick 21: overwritten storage at register 'synapse1.x', between samples 0 and 2."
    )
    run = sd.simulate(
        "chain", np.ones(2), interval=10, hardware={"storage": {"depth": 2}}, engine=engine
    )
    assert run.trace.stored.depth == 2  # a run is judged on the samples that it has


def test_the_interval_offered_needs_no_more_storage_than_the_run_has_samples(engine):
    message = hazard("chain", 2, 11, engine, storage={"depth": 2})
    assert "The nearest safe interval is 10." in message


def test_a_register_can_be_refilled_in_the_tick_of_its_last_use(engine):
    # The evaluator holds the target from tick 1 until the output comes, at tick 6.
    circuit, hardware = sd.wire("tanh", "unified"), {"storage": {"depth": 1}}
    assert sd.simulate(circuit, [1, 2], interval=5, hardware=hardware, engine=engine).ticks == 17
    assert "'evaluator.target of y'" in hazard("tanh", 2, 4, engine, "unified", **hardware)


def test_the_least_interval_fills_the_registers_exactly():
    cost = sd.compare("tanh", hardware={"storage": {"depth": 1}})["unified"]
    assert (cost.least_interval, cost.depth_at_interval) == (5, 1)  # the target waits 5 ticks


def test_a_held_weight_takes_one_place(engine):
    run = sd.simulate("synapse", construction="unified", forward_only=True, engine=engine)
    assert run.trace.stored == (1, 1, 1)


def test_a_stored_derivative_is_overwritten(engine):
    # The loaded converter holds it from tick 11 until the control signal comes, at tick 24.
    chip = {"storage": {"depth": 1}, "delay": {"link": 3, "evaluate": 7}}
    assert "register 'tanh.kept dy/dx'" in hazard("tanh", 2, 8, engine, "loaded", **chip)


def test_a_stream_stores_more_bits_than_one_sample():
    # At interval 10, the three x are held for 24, 14 and 6 ticks, beside two weights.
    cost = sd.compare("chain", hardware={"numbers": {"fixed": "16.12"}})["self-dual"]
    assert (cost.stored_values_at_interval, cost.stored_bits_at_interval) == (8, 8 * 16)


@pytest.mark.parametrize(
    ("slow", "place"),
    [
        ({"tanh[1]": {"convert": 8}}, "busy element at element 'tanh[1]'"),
        ({"y": {"link": 5, "evaluate": 4}}, "link collision at link 'evaluator.y[0]'"),
    ],
)
def test_among_like_places_the_first_that_clashes_is_named(slow, place, engine):
    net = sd.Builder()
    net.output("y", net.apply(sd.tanh, net.input("x", 2))[::-1])
    assert place in hazard(net.build(), (2, 2), 4, engine, delay={"element": slow})


def test_safety_is_not_monotonic_in_the_interval(engine):
    assert sd.simulate("chain", np.ones(9), interval=10, engine=engine).ticks == 8 * 10 + 28
    assert "The nearest safe interval is 10." in hazard("chain", 9, 11, engine)


def test_overlap_changes_no_gradient(construction, engine):
    circuit, inputs = sd.wire("2-2-1", construction), np.random.default_rng(0).normal(size=(12, 2))
    alone, overlapped = (
        sd.simulate(circuit, inputs, interval=i, engine=engine) for i in (None, "auto")
    )
    assert overlapped.interval == sd.compare("2-2-1")[construction].least_interval < alone.interval
    np.testing.assert_equal(overlapped.gradients, alone.gradients)


def test_a_hazard_yields_no_result(cli, tmp_path):
    status, out, message = cli("simulate", "chain", "--set", "x=1,2,3", "--interval", "3", "--json")
    assert (status, out) == (1, "")
    assert message.startswith("Hazard at tick ")
    with pytest.raises(sd.HazardError) as caught:
        sd.simulate("chain", [1, 2, 3], interval=3)
    with pytest.raises(sd.InputError, match="no results"):
        _ = caught.value.run.gradients


def test_a_link_that_is_slow_to_turn_clashes_within_one_sample(engine):
    assert hazard("synapse", 1, None, engine, delay={"turnaround": 3}) == (
        "Hazard at tick 6: link collision at link 'evaluator.y', between sample 0's two waves. "
        "Sample 0's backward signal (ticks 6 to 7) met sample 0's forward signal (ticks 3 to 4). "
        "No interval is safe: shorten `turnaround`, or lengthen `evaluate`."
    )
    comparison = sd.compare("synapse", hardware={"delay": {"turnaround": 3}}, engine=engine)
    assert [cost.least_interval for cost in comparison.constructions.values()] == [None, 4, 2]


def test_the_forward_wave_alone_stores_only_weights_and_waiting_operands(construction, engine):
    net = sd.Builder()
    x = net.input("x")
    net.output("y", net.multiplier(x, net.synapse(net.parameter("w", 2), x)))
    run = sd.simulate(net.build(), forward_only=True, construction=construction, engine=engine)
    assert run.trace.stored == (2, 1, 1)
