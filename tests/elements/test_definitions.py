"""The elements' files are the definitions, which everything else follows."""

import json
import os
import shutil
from pathlib import Path

import pytest
from verilog_tools import assert_passes, icarus

import selfdual as sd

PACKAGE = Path(sd.__file__).parent
RIGHT, WRONG = "x=g * weight)", "x=g * weight * weight)"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The options that run a copy of the package whose synapse has a wrong backward line."""
    folder = tmp_path_factory.mktemp("planted")
    copy = shutil.copytree(PACKAGE, folder / "selfdual", ignore=shutil.ignore_patterns("*.pyc"))
    text = (copy / "elements/synapse.py").read_text()
    assert text.count(RIGHT) == 1
    (copy / "elements/synapse.py").write_text(text.replace(RIGHT, WRONG))
    return {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder)}}


def test_an_engine_follows_a_wrong_backward_line(python, planted, construction, engine):
    program = (
        "import selfdual as sd\n"
        f"run = sd.simulate('synapse', 2, backward=8, construction={construction!r}, "
        f"engine={engine!r})\n"
        "print(float(run.gradients['x'].item()))"
    )
    assert json.loads(python("-c", program, **planted).out) == 8 * 0.5 * 0.5


def test_check_objects_to_it(python, planted):
    status, said, _ = python("-m", "selfdual", "check", "chain", **planted)
    assert status == 1
    assert "synapse: the derivative disagrees" in said


def test_the_verilog_follows_it(python, planted, cli, tmp_path):
    command = "export", "chain", "--fixed", "16.12", "--verilog"
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    assert cli(*command, right).status == 0
    assert python("-m", "selfdual", *command, wrong, **planted).status == 0
    assert_passes(wrong)
    # The wrong hardware, on the sound simulator's expected words.
    for each in right.iterdir():
        if each.suffix != ".v" and each.is_file():
            shutil.copy(each, wrong)
    assert "FAIL" in icarus(wrong)[1]


def test_the_docs_show_the_synapses_real_code():
    code = (PACKAGE / "elements/synapse.py").read_text()
    assert code[code.index("def synapse") :] in (PACKAGE.parent / "docs/model.md").read_text()
