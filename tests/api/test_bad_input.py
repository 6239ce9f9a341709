"""Mistakes get one message, and cost no file."""

import json
import math
import os
import random
import subprocess
import sys

import numpy as np
import pytest

import selfdual as sd

HUGE = "9" * 5000
SCRIPT = """import selfdual as sd
class Empty(sd.Module): pass
net = sd.Sequential(слой=sd.Linear(2, 2))
def misfit(x): return x.sum(5)
"""


class Forgetful(sd.Module):
    def forward(self, x):
        return sd.Linear(2, 2)(x)


class Borrowing(sd.Module):
    layer = sd.Linear(2, 2)

    def forward(self, x):
        return self.layer(x)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(SCRIPT, "utf-8")
    (tmp_path / "x.csv").write_text("1\n2\n")
    (tmp_path / "chip.csv").write_text("[delay]\nlink = 2\n")
    (tmp_path / "deep.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    (tmp_path / "flat.toml").write_text("delay = 3")
    np.savez("none.npz")
    sd.export_onnx("2-1", "model.onnx")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate chain --input x.csv --csv ./x.csv", "would overwrite"),
        ("simulate chain --hardware chip.csv --csv chip.csv", "would overwrite"),
        ("compare chain --hardware chip.csv --csv chip.csv", "would overwrite"),
        ("compare chain --plot a.svg --schematic a.svg", "would overwrite"),
        ("export model.onnx --onnx model.onnx", "would overwrite"),
        ("export net.py:net --input-shape 2 --onnx net.py", "ends in .onnx"),
        ("compare chain --csv=", "ends in .csv"),
        ("simulate chain --input=", "Cannot read"),
        ("simulate chain --input none.npz", "holds no arrays"),
        ("simulate chain --set x=1 --set x=2", "gives 'x' twice"),
        ("simulate chain --interval HUGE", "The interval must be"),
        ("simulate chain --ticks 0:HUGE --plot a.svg", "--ticks takes"),
        ("simulate chain --ticks 90:99 --schematic a.svg --report a.html", "Nothing happens"),
        ("compare chain --hardware deep.toml", "is not TOML"),
        ("compare chain --hardware flat.toml", "delay: This must be a table"),
        ("compare chain --activation=", "Unknown activation"),
        ("compare net.py:Empty --input-shape 2", "Empty has no `forward`"),
        ("compare net.py:misfit --input-shape 2", "'x' (an input of misfit) has shape (2,)"),
        ("check --activation relu", "need a NETWORK"),
    ],
)
def test_a_refused_command_prints_no_result_and_changes_no_file(cli, folder, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = cli(*command.replace("HUGE", HUGE).split())
    assert (status, out) == (2, "")
    assert message in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("command", "pieces"),
    [
        ("simulate chain --set={}", ["x=", "w1="]),
        ("simulate chain --target={}", []),
        ("simulate chain --interval={}", ["auto"]),
        ("simulate chain --ticks={}", ["0:"]),
        ("simulate 2-1 --csv=a.csv --signals={}", ["layer1.", "synapse[", "*", "?"]),
        ("simulate net.py:net --input-shape={}", ["x="]),
        ("simulate -- {}", ["2-"]),
    ],
)
def test_no_text_crashes_a_parser(cli, folder, command, pieces):
    rng = random.Random(0)
    pieces = [*pieces * 5, *"0122-,,.:=x[]() ²٢\\\n", "nan", "1e999", "9" * 17, HUGE]
    for _ in range(100):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 4)))
        status, out, err = cli(*(each.format(text) for each in command.split()))
        assert status in (0, 1) or (out == "" and err.startswith("Error: ")), text


def test_a_closed_pipe_loses_no_file(folder):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "selfdual", "compare", "chain", "--csv", "costs.csv"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert done.stderr == "Wrote costs.csv\n"
    assert "links,,6,20,27" in (folder / "costs.csv").read_text()


def test_a_terminal_that_lacks_a_letter_gets_it_spelt_out(python, folder):
    command = "-m", "selfdual", "simulate", "net.py:net", "--input-shape", "2"
    western = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "cp1252"}
    assert r"\u0441\u043b\u043e\u0439.weight" in python(*command, **western).out
    assert "слой.weight" in json.loads(python(*command, "--json", **western).out)["gradients"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sd.compile(Forgetful(), x=2), "Forgetful makes new weights at each call"),
        (lambda: Borrowing().set_parameters(sd.compile(Borrowing(), x=2)), "would be lost"),
        (lambda: sd.Sequential(parts=sd.Tanh()), "'parts' is a method"),
        (lambda: sd.load("2-2", seed=-1), "The seed must be"),
        (lambda: sd.load("2-2-1", sd.Tanh()), "An activation is a name or an element"),
        (lambda: sd.train("4-3", "iris", metrics=["accuracy"]), "functions by name"),
        (lambda: sd.wire_twice("chain", loss="squared"), "Did you mean 'squared-error'"),
        (lambda: sd.simulate("chain").steps(1), "The samples are 0 to 0"),
        (lambda: sd.simulate("chain", loss=math.sin), "is not a loss"),
        (lambda: sd.simulate("chain", backward=1, loss=sd.absolute_error), "has no effect"),
        (lambda: sd.simulate("2-3", target=1, loss=sd.cross_entropy), "sums to 1"),
        (lambda: sd.simulate("2-3", loss="cross-entropy"), "sums to 1"),
        (lambda: sd.simulate("1-30000", np.zeros(10**7)), "10,000,000 samples are too many"),
        (lambda: sd.compile(lambda x: np.tanh(x), x=2), "Use selfdual's functions"),
        (lambda: sd.compile(lambda x: math.tanh(x), x=2), "Use selfdual's functions"),
        (lambda: sd.compile(lambda x: x**x, x=2), "An exponent must be one number"),
    ],
)
def test_a_python_call_names_its_mistake(call, message):
    with pytest.raises(sd.InputError, match=message):
        call()


@pytest.mark.parametrize(
    "write",
    [
        lambda out: sd.train("2-1", ([[1, 2], [3, 4]], [1, 2]), out=out),
        lambda out: sd.train("2-1", "iris", out=out),
        lambda out: sd.sweep({"command": "compare", "grid": {"network": "2-1"}}, out=out),
        lambda out: sd.export_onnx("2-1", out),
        lambda out: sd.export_verilog("2-1", out, hardware={"numbers": {"fixed": "8.4"}}),
    ],
)
def test_a_destination_that_is_no_path_is_refused(write):
    with pytest.raises(sd.InputError, match="3 names no file or folder"):
        write(3)
