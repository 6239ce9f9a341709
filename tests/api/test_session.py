"""Placeholders and variables as a graph."""

import numpy as np
import pytest

import selfdual as sd


@pytest.fixture
def x():
    return sd.Placeholder()


def affine(x):
    return sd.Parameter([[10, 20], [30, 40]], name="A") @ x + sd.Parameter([1, 1], name="b")


def fired(session):
    return [element for _, element, _ in session.last_run.steps().rows]


def test_ax_plus_b(x, engine):
    assert sd.Session(engine=engine).run(affine(x), {x: [1, 2]}).tolist() == [51, 111]


def test_arguments_go_by_name(x):
    assert sd.Session().run(operation=affine(x), feed_dict={x: [1, 2]}).tolist() == [51, 111]


def test_an_unrelated_branch_does_not_fire(x):
    session, other = sd.Session(), sd.Placeholder(name="other")
    y, unrelated = affine(x), sd.tanh(x * other)
    session.run([y, unrelated], {x: [1, 2], other: 3})
    assert "tanh[0]" in fired(session)
    session.run(y, {x: [1, 2]})
    assert "adder[0]" in fired(session)
    assert not any("tanh" in name or "multiplier" in name for name in fired(session))


def test_a_shared_node_fires_once(x):
    session, shared = sd.Session(), sd.exp(x)
    found = session.run({"a": shared + shared, "b": (shared, -shared)}, {x: 0})
    assert found == {"a": 2, "b": (1, -1)}
    assert fired(session).count("exp") == 1


def test_a_fed_signal_cuts_off_what_made_it(x):
    middle = affine(x)
    assert sd.Session().run(middle.sum(), {middle: [1, 2]}) == 3


def test_variables_need_no_feed_and_can_change(engine):
    session, weight = sd.Session(engine=engine), sd.Parameter(2)
    assert session.run([weight, weight * weight]) == [2, 4]
    weight.value = 3
    assert session.run(weight * weight) == 9


def test_several_samples_and_modules_in_a_graph():
    x, first, second = sd.Placeholder(2), sd.Linear(2, 2), sd.Linear(2, 1)
    y, data = second(first(x)), np.arange(6.0).reshape(3, 2)
    np.testing.assert_allclose(sd.Session().run(y, {x: data}), second(first(data)))
    assert sd.compile(y).trainable == [
        "linear.weight",
        "linear.bias",
        "linear_2.weight",
        "linear_2.bias",
    ]


def test_a_connected_placeholder_joins_two_graphs(x):
    later = sd.Placeholder(2)
    y = later.sum()
    later.connect(affine(x))
    assert sd.Session().run(y, {x: [1, 2]}) == 162


def test_a_session_runs_on_its_hardware(x):
    assert sd.Session({"numbers": {"fixed": "8.2"}}).run(x * 1, {x: 0.3}) == 0.25


def test_bad_feeds(x):
    with pytest.raises(sd.InputError, match=r"Placeholder 'x' \(test_session.py, .*has no value"):
        sd.Session().run(affine(x))
    with pytest.raises(sd.InputError, match=r"cannot take shapes \(2, 2\) and \(3,\)"):
        sd.Session().run(affine(x), {x: [1, 2, 3]})
    with pytest.raises(sd.InputError, match="Only signals"):
        sd.Session().run(x, {"x": 1})
    with pytest.raises(sd.InputError, match=r"has shape \(2,\), but is fed \(3,\)"):
        sd.Session().run(shaped := sd.Placeholder(2), {shaped: [1, 2, 3]})
