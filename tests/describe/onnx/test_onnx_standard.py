"""The ONNX standard's own node cases: each passes or is refused, and none is silently wrong."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import selfdual as sd
from selfdual.describe.onnx import quantisers
from selfdual.describe.onnx.importing import import_model
from selfdual.describe.onnx.operators import SETTINGS, SUPPORTED
from selfdual.netlist.values import evaluate

PAGE = Path(__file__).parents[3] / "docs" / "operators.md"
# Other tests judge these.
WITHOUT_REAL_CASES = {
    "And", "Equal", "Not", "Or", "Scaler", "SequenceAt", "SplitToSequence", "Trilu", "Xor",
}  # fmt: skip


def outcome(case):
    """None if it passes, and otherwise the message that refuses it."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    given, expected = (
        [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]
        for values in case.data_sets[0]
    )
    feeds = dict(zip((each.name for each in model.graph.input), given, strict=True))
    # The cases feed even axes and exponents as inputs, which real models keep as constants.
    node = model.graph.node[0]
    settings = [name for i, name in enumerate(node.input) if i in SETTINGS.get(node.op_type, ())]
    if node.op_type == "LayerNormalization":  # its statistics are only for training
        del model.graph.output[1:], expected[1:]
    for name, value in list(feeds.items()):
        is_array = isinstance(value, np.ndarray | np.generic)
        is_first = name == node.input[node.op_type == "Where"]
        if is_array and not is_first and (value.dtype.kind in "iub" or name in settings):
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(name), name))
    try:
        network = import_model(model, "case")
    except sd.InputError as error:
        return str(error)
    rows = {n: np.reshape(feeds[n], (-1, *shape)) for n, shape in network.inputs.items()}
    samples = [dict(zip(rows, each, strict=True)) for each in zip(*rows.values(), strict=True)]
    results = [evaluate(network, sample) for sample in samples]
    for name, wanted in zip(network.outputs, expected, strict=True):
        found = np.array([result[name] for result in results])
        assert wanted.shape in (found.shape, found.shape[1:]), case.name
        rounded = wanted.dtype.itemsize < 4
        np.testing.assert_allclose(
            found.reshape(wanted.shape),
            wanted.astype(float),
            1e-2 if rounded else case.rtol,
            1e-6,
            err_msg=case.name,
        )
    return None


def test_node_cases_pass_or_are_refused_by_name():
    with warnings.catch_warnings(action="ignore"):
        cases = [
            case
            for case in load_model_tests(kind="node")
            if len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in SUPPORTED
        ]
    passed, refused = set(), 0
    for case in cases:
        operator, message = case.model.graph.node[0].op_type, outcome(case)
        if message is None:
            passed.add(operator)
        else:
            refused += 1
            assert re.search(f"{operator}|Its (in|out)put '|Input '", message), message
    assert SUPPORTED - passed <= WITHOUT_REAL_CASES
    counted = re.search(r"onnx (\S+) has (\d+) .*?\s(\d+) pass", PAGE.read_text("utf-8"), re.DOTALL)
    if onnx.__version__.startswith(counted[1]):
        assert (len(cases), len(cases) - refused) == (int(counted[2]), int(counted[3]))


def test_the_docs_list_the_supported_operators():
    section = PAGE.read_text("utf-8").partition("\n## ")[0]
    rows = [line.split("|")[2] for line in section.splitlines() if line.startswith("| ")][1:]
    assert set(re.findall(r"\w+", " ".join(rows))) == SUPPORTED | quantisers.WIRINGS.keys() - {
        quantisers.PAIR
    }
