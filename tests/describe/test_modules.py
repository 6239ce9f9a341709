"""Modules: their parameters and names, what `compile` refuses, and `file.py:Name`."""

import inspect
import operator
import re

import numpy as np
import pytest

import selfdual as sd


def line():
    return f"test_modules.py, line {inspect.currentframe().f_back.f_lineno}"


class Block(sd.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.made = sd.Linear(2, 2), line()

    def forward(self, x):
        self.used, y = line(), self.hidden(x)
        return sd.tanh(y)


class Net(sd.Module):
    def __init__(self):
        super().__init__()
        self.blocks, self.out = [Block(), Block()], sd.Linear(2, 1, bias=False)

    def forward(self, x):
        return self.out(self.blocks[1](self.blocks[0](x)))


def refusal(*arguments, **shapes):
    with pytest.raises(sd.InputError) as caught:
        sd.compile(*arguments, **shapes)
    return str(caught.value)


def test_nested_modules_name_parameters_layers_and_elements():
    network = sd.compile(net := Net(), x=2)
    names = [f"blocks.{i}.hidden.{each}" for i in (0, 1) for each in ("weight", "bias")]
    assert list(net.parameters()) == network.trainable == [*names, "out.weight"]
    assert list(network.layers) == ["input", "blocks.0.hidden", "blocks.1.hidden", "out", "output"]
    assert network.select("blocks.1.hidden.tanh[1]").sum() == 1


def test_a_module_works_on_plain_arrays():
    block = Block().set_parameters({"hidden.weight": [[1, 2], [3, 4]], "hidden.bias": 0.5})
    np.testing.assert_allclose(block([1, -1]), np.tanh([-0.5, -0.5]))
    assert block(np.ones((5, 2))).shape == (5, 2)


def test_a_missing_forward_names_the_class():
    class Hollow(sd.Module):
        pass

    for attempt in (lambda: Hollow()([1.0]), lambda: sd.compile(Hollow(), x=1)):
        with pytest.raises(NotImplementedError, match="Hollow has no `forward`"):
            attempt()


def test_freezing_and_unfreezing():
    net = Net().freeze("blocks.0", "*.bias")
    assert sd.simulate(sd.compile(net, 2)).gradients.keys() == {
        "x",
        "blocks.1.hidden.weight",
        "out.weight",
    }
    assert not sd.compile(net.unfreeze(), 2).frozen
    assert sd.compile(sd.BatchNorm(2).freeze().unfreeze(), 2).trainable == ["weight", "bias"]
    with pytest.raises(sd.InputError, match=r"Did you mean 'out\.weight'"):
        net.freeze("out.wieght")


def test_a_bad_value_changes_no_parameter():
    net = Net().set_parameters({"out.weight": 1})
    with pytest.raises(sd.InputError, match=r"'blocks.0.hidden.bias' has shape \(2,\), not \(3,\)"):
        net.set_parameters({"out.weight": 2, "blocks.0.hidden.bias": [1, 2, 3]})
    assert net.out.weight.value.tolist() == [[1, 1]]


def test_a_module_takes_its_weights_back_from_a_network():
    net = Net()
    net.set_parameters(sd.compile(net, 2).with_parameters({"out.weight": 7}))
    assert net.out.weight.value.tolist() == [[7, 7]]


def test_a_module_used_twice_shares_its_weights_and_a_copy_does_not():
    layer = sd.Linear(1, 1, bias=False).set_parameters({"weight": 3})

    def gradients(second):
        run = sd.simulate(sd.compile(sd.Sequential(layer, second), 1), [2], backward=1)
        return {name: value.item() for name, value in run.gradients.items()}

    assert gradients(layer) == {"x": 9, "0.weight": 12}
    assert gradients(layer.copy()) == {"x": 9, "0.weight": 6, "1.weight": 6}


def test_several_inputs_and_named_outputs():
    network = sd.compile(lambda a, b: {"sum": a + b, "first": a[0]}, a=2, b=())
    run = sd.simulate(network, {"a": [1, 2], "b": 10}, backward={"sum": 1})
    assert run.outputs["sum"].tolist() == [[11, 12]]
    assert (run.outputs["first"], run.gradients["b"]) == (1, 2)


def test_comparisons_are_elements_and_two_axes_are_swapped():
    def choose(x):
        return sd.where((x == 1) | ((x != 2) & (x > 2)), x, 0).transpose(0, 1)

    run = sd.simulate(sd.compile(choose, (2, 2)), [[0, 1], [2, 3]])
    assert run.outputs["y"].tolist() == [[[0, 0], [1, 3]]]


def test_the_seed_decides_the_first_weights():
    first, again, other = (sd.load(Net, seed=s, input_shape=2).flat_parameters() for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_no_input_no_output_and_no_shape():
    assert "has no input" in refusal(lambda: sd.Parameter(1))
    assert "has no input" in refusal(sd.Parameter(1) + 1)
    assert "has no output" in refusal(lambda x: None, 1)
    assert "which is not a signal" in refusal(lambda x: 3, 1)
    assert "needs the shape of one sample of: x" in refusal(Net())
    assert "Unknown input 'z'" in refusal(Net(), z=2)
    assert "whole numbers of at least 1" in refusal(Net(), x=(0, 2))


def test_an_input_connected_to_nothing():
    where, message = line(), refusal(lambda x, spare: x + 1, 1, 1)
    assert f"Input 'spare' of lambda ({where}) is connected to nothing" in message


def test_a_layer_connected_to_nothing():
    net = Net()
    net.blocks[1].spare, where = sd.Linear(2, 2), line()
    assert f"Layer 'blocks.1.spare' ({where}) is connected to nothing" in refusal(net, 2)


def test_mismatched_shapes_are_told_in_the_users_names_and_lines():
    message, block = refusal(net := Net(), 3), net.blocks[0]
    assert f"Linear 'blocks.0.hidden' (made at {block.made}; used at {block.used})" in message
    assert "takes 2 values along the last axis, but gets shape (3,)" in message
    where, message = line(), refusal(lambda a, b: a + b, 2, 3)
    assert f"'+' ({where})" in message
    assert "unequal shapes: (2,), (3,)" in message


def test_a_loop_is_listed_hop_by_hop():
    state, a = sd.Placeholder(2, "state"), line()
    total, b = state + sd.Placeholder(2), line()
    y, c = sd.tanh(total), line()
    state.connect(y)
    hops = [each.strip(" →") for each in refusal(y).splitlines()[1:5]]
    assert hops == [f"'tanh' ({c})", f"'state' ({a})", f"'+' ({b})", f"'tanh' ({c})"]
    with pytest.raises(sd.InputError, match="has two sources"):
        state.connect(total)


def test_a_module_that_contains_itself_is_a_loop():
    block = Block()
    block.hidden = sd.Sequential(block)
    assert re.search(r"loop: Sequential \(.*\) → Block \(.*\) → Sequential", refusal(block, 2))


def test_python_and_numpy_cannot_read_a_signal():
    assert "sd.where(x > 0, a, b)" in refusal(lambda x: x if x > 0 else -x, ())
    assert "sd.concatenate" in refusal(lambda x: np.concatenate([x, x]), 2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sd.Linear(0, 3), "at least 1"),
        (lambda: sd.Linear(10**6, 10**6), "too big"),
        (lambda: sd.Linear(2, 3, mask=np.ones((2, 3))), r"must have shape \(3, 2\)"),
        (lambda: sd.Conv2d(3, 4, 3, groups=2), "must divide"),
        (lambda: sd.Conv2d(1, 1, 3, padding=-1), "padding of Conv2d"),
        (lambda: sd.Conv2d(1, 1, 3)(np.ones((1, 2, 2))), "does not fit"),
        (lambda: sd.Conv2d(2, 1, 3)(np.ones((1, 4, 4))), "takes 2 channel"),
        (lambda: sd.compile(sd.Conv2d(1, 9999, 9), (1, 999, 999)), "too big"),
        (lambda: sd.BatchNorm(2)(np.ones((3, 2))), "takes 2 channels"),
        (lambda: sd.BatchNorm2d(2)(np.ones((2, 2, 2, 2))), "takes 3 axes, with no batch"),
        (lambda: sd.BatchNorm1d(2, track_running_stats=False), "needs its running statistics"),
        (lambda: sd.Sequential(sd.ReLU), "Give a module"),
    ],
)
def test_a_bad_layer_is_refused(make, words):
    with pytest.raises(sd.InputError, match=words):
        make()


def test_a_long_chain_needs_no_recursion():
    def chain(x):
        for _ in range(2000):
            x = sd.relu(x)
        return x

    assert sd.wire(sd.compile(chain, ())).links == 2001


SCRIPT = """
import selfdual as sd
print("loading")

class Net(sd.Module):
    def __init__(self):
        self.layer = sd.Linear(4, 3)
    def forward(self, x):
        return self.layer(x.flatten())

def gate(a, b):
    return a * sd.sigmoid(b)

def broken(x):
    return x.view(-1)
"""


def test_a_network_in_a_file(tmp_path, cli):
    (file := tmp_path / "nets.py").write_text(SCRIPT)
    found = cli("compare", f"{file}:Net", "--input-shape", "2,2", "--json").json
    assert found["constructions"]["self-dual"]["links"] == sd.wire("4-3").links
    shapes = ("--input-shape", "b=1", "--input-shape", "a=3")
    assert cli("check", f"{file}:gate", *shapes, "--json").json["passed"]
    for arguments, words in {
        (f"{file}:Net",): "--input-shape",
        (f"{file}:Net", "--input-shape", "four"): "takes sizes such as",
        (f"{file}:Nett",): "Did you mean 'Net'",
        (f"{file}",): "after a colon",
        (f"{file}:broken", "--input-shape", "2"): "line 15: AttributeError",
        (f"{tmp_path}/absent.py:Net",): "no such file",
        ("4-3", "--input-shape", "4"): "applies only to",
    }.items():
        status, out, err = cli("compare", *arguments)
        assert (status, out) == (2, "")
        assert words in err


def test_training_only_a_layer_leaves_its_statistics_fixed():
    net = sd.Sequential(norm=sd.BatchNorm(2), out=sd.Linear(2, 1)).freeze("out")
    network = sd.load(net, input_shape=2, trainable=["norm", "out.bias"])
    assert list(network.trainable) == ["norm.weight", "norm.bias", "out.bias"]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow", "matmul", "lt", "ge"])
def test_an_array_may_be_on_the_left_of_a_signal(name):
    x, array, value = sd.Placeholder(), np.array([2.0, 3.0]), np.array([0.5, 4.0])
    operation = getattr(operator, name)
    for left in [array] if name == "matmul" else [array, array[0]]:
        found = sd.Session().run(operation(left, x), {x: value})
        np.testing.assert_allclose(found, operation(left, value))
