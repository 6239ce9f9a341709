"""A trained network reads later data as it read its own: by name, and in the same form."""

import numpy as np
import pandas
import pyarrow
import pytest

import selfdual as sd

X = pandas.DataFrame(np.random.default_rng(0).normal(size=(24, 4)), columns=[*"abcd"])
Y = pandas.DataFrame({"p": X.a + X.b, "q": 100 + 10 * X.c})
AB = X[["a", "b"]]
REGIONS = pandas.DataFrame({"x": X.a, "region": ["EU", "NA", "AS"] * 8})


def trained(network, data, **options):
    return sd.train(network, data, epochs=1, **options).network


def backwards(frame):
    return frame[frame.columns[::-1]]


def raw_inputs(network, data, **options):
    signals = sd.simulate(network, data, **options).inputs["x"]
    return sd.load(network).recipe.coding.scaling.to_values(signals)


def gradients(network, inputs, target):
    return sd.simulate(network, inputs, target=target).gradients


class Pair(sd.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = sd.Linear(2, 2), sd.Linear(2, 2)

    def forward(self, u, v):
        return {"y": self.first(u), "z": self.second(v)}


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "t.csv").write_text(content)
        return tmp_path / "t.csv"

    return write


@pytest.fixture(params=["frame", "csv"])
def table(request, file):
    return lambda frame: frame if request.param == "frame" else file(frame.to_csv(index=False))


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("a;b;y\n1,250;3;1\n2,500;4;2\n", {"decimal": "comma"}, [1.25, 3]),
        ("a;b;y\n1.250;3;1\n2.500;4;2\n", {"decimal": "comma"}, [1250, 3]),
        ("a;b;y\n1,250;3;1\n2,500;4;2\n", {"decimal": "point"}, [1250, 3]),
        ("0,1,2\n3,4,0\n5,6,1\n", {"header": False}, [0, 1]),
        ("7,8,9\n3,4,0\n5,6,1\n", {"header": True}, [3, 4]),
    ],
)
def test_a_run_keeps_what_settled_its_table(content, options, first, file, tmp_path):
    run = tmp_path / "run"
    trained("2-1", file(content), out=run, test_share=0, **options)
    np.testing.assert_allclose(raw_inputs(run, file(content))[0], first, atol=1e-9)
    again = trained(run, file(content))
    np.testing.assert_allclose(raw_inputs(again, file(content))[0], first, atol=1e-9)


@pytest.mark.parametrize("content", ["a;b\n1.250;0.5\n", "a,b\n1.250,3\n"])
def test_a_table_in_another_form_keeps_its_own_decimal_sign(content, file):
    network = trained("2-1", file("a;b;y\n1,250;3;1\n2,500;4;2\n"), decimal="comma", test_share=0)
    assert raw_inputs(network, file(content))[0, 0] == pytest.approx(1.25)


def test_a_lone_column_has_the_decimal_comma_of_the_training_table(file):
    network = trained("1-1", file("x;y\n0,5;1\n2,5;2\n"), test_share=0)
    np.testing.assert_allclose(raw_inputs(network, file("1,5\n2,25\n")), [[1.5], [2.25]])


def test_numbers_that_name_the_columns_may_also_be_data(file):
    network = trained("2-1", (AB.set_axis([0, 1], axis=1), Y.p))
    np.testing.assert_allclose(raw_inputs(network, file("1,0\n0.5,2.5\n")), [[2.5, 0.5]])
    with pytest.raises(sd.InputError, match="--header or --no-header"):
        sd.predict(network, file("1,0\n0,1\n1,1\n"))


@pytest.mark.parametrize("names", [["a", "b"], [0, 1]])
@pytest.mark.parametrize("in_training", [lambda x, y: (x, y), lambda x, y: ({"x": x}, {"y": y})])
def test_frames_go_by_name_in_dictionaries_and_with_numbers_for_names(names, in_training):
    x, y = AB.set_axis(names, axis=1), Y.set_axis(names, axis=1)
    network = trained("2-2", in_training(x, y))
    arrays, turned = (x.to_numpy(), y.to_numpy()), (backwards(x), backwards(y))
    expected = gradients(network, *arrays)
    np.testing.assert_equal(gradients(network, *turned), expected)
    np.testing.assert_equal(gradients(network, {"x": turned[0]}, {"y": turned[1]}), expected)
    np.testing.assert_equal(
        gradients(network, {"x": turned[0].iloc[0]}, turned[1].iloc[0]),
        gradients(network, arrays[0][0], arrays[1][0]),
    )
    np.testing.assert_equal(
        trained(network, in_training(*turned)).parameters, trained(network, arrays).parameters
    )


@pytest.mark.parametrize("u", [AB, AB.to_numpy(), AB.set_axis(["d", "c"], axis=1)])
def test_each_of_several_inputs_and_outputs_knows_its_own_columns(u):
    x, y = {"u": u, "v": X[["c", "d"]]}, {"y": Y, "z": backwards(Y)}
    network = trained(sd.compile(Pair(), u=(2,), v=(2,)), (x, y))
    arrays = ({name: np.asarray(each) for name, each in side.items()} for side in (x, y))
    turned = x | {"v": X[["d", "c"]]}, {"y": backwards(Y), "z": Y}
    np.testing.assert_equal(gradients(network, *turned), gradients(network, *arrays))


def test_a_target_that_lacks_a_known_column_is_refused():
    network = trained("2-2", (AB.to_numpy(), Y))
    with pytest.raises(sd.InputError, match=r"lacks columns.*: p"):
        gradients(network, AB, backwards(Y).rename(columns={"p": "r"}))


def test_an_exported_model_knows_its_columns(tmp_path):
    frame = AB.assign(home=["north", "south"] * 12, p=Y.p)
    network = trained("4-1", frame)
    model = sd.export_onnx(network, tmp_path / "m.onnx")
    expected = sd.predict(network, frame)
    np.testing.assert_allclose(sd.predict(model, backwards(frame)), expected, atol=1e-5)
    with pytest.raises(sd.InputError, match="Name the target with --target"):
        trained(model, backwards(frame))
    again = trained(model, backwards(frame), target="p")
    assert again.recipe.coding.columns.inputs == ("a", "b", "home")


@pytest.mark.parametrize(
    "data",
    [(AB, Y.q), (AB, Y[["q"]]), (AB.to_numpy(), Y.q), (AB, {"y": Y.q}), AB.assign(q=Y.q)],
)
def test_a_target_of_another_name_is_a_new_one(data):
    coding = trained(trained("2-1", (AB, Y.p)), data).recipe.coding
    assert (coding.columns.inputs, coding.columns.targets) == (("a", "b"), ("q",))
    assert coding.outputs["y"].scaling.offset[0] == pytest.approx(100, abs=5)


def test_known_labels_under_another_name_keep_their_classes():
    network = trained("2-3", (AB, pandas.Series(["ash", "elm", "oak"] * 8, name="kind")))
    some = trained(network, (AB, pandas.Series(["oak", "elm"] * 12, name="tree")))
    assert some.recipe.coding.outputs["y"].classes == ("ash", "elm", "oak")
    others = trained(network, (AB, pandas.Series([*"rst"] * 8, name="tree")))
    assert others.recipe.coding.outputs["y"].classes == ("r", "s", "t")


def test_na_is_a_label_among_codes(table):
    assert trained("1-3", table(REGIONS)).recipe.coding.outputs["y"].classes == ("AS", "EU", "NA")
    network = trained("3-1", table(REGIONS), target="x", scale=False)
    assert raw_inputs(network, table(REGIONS[1:2])).tolist() == [[0, 0, 1]]


def test_na_is_a_label_that_the_network_knows(table):
    frame = REGIONS.replace("EU", "Europe")
    network = trained("1-3", (frame[["x"]], frame.region.tolist()))
    for rows in (frame, frame[1:2]):
        expected = gradients(network, rows, rows.region.tolist())
        np.testing.assert_equal(gradients(network, rows, table(rows[["region"]])), expected)


def test_na_that_is_a_label_in_one_column_is_a_gap_in_another(table):
    frame = REGIONS.assign(x=["tit", "owl", "owl", "NA"] * 6)
    network = trained("2-3", table(frame), missing="mean", test_share=0)
    np.testing.assert_allclose(raw_inputs(network, table(frame[3:5]))[0], [2 / 3, 1 / 3])


@pytest.mark.parametrize("gap", ["NA", "?", None])
@pytest.mark.parametrize("form", [lambda frame: frame, lambda frame: (frame[["x"]], frame.kind)])
def test_a_frames_text_has_gaps_as_a_file_has(gap, form):
    frame = pandas.DataFrame({"x": X.a, "kind": ["ash", "elm", gap] * 8})
    assert sd.train("1-2", form(frame), missing="drop", epochs=1, test_share=0).samples == 16


def test_a_gap_among_arrows_categories_is_no_label():
    kinds = pyarrow.array(["ash", "elm", None] * 8).dictionary_encode()
    with pytest.raises(sd.InputError, match="row 3, column 'kind': the cell is empty"):
        trained("1-2", pyarrow.table({"x": X.a.to_numpy(), "kind": kinds}))


@pytest.mark.parametrize(("first", "then"), [(bool, int), (int, bool), (bool, str), (str, float)])
def test_true_and_false_are_1_and_0(first, then, table):
    def frame(kind):
        return AB.assign(tall=(X.a > 0).astype(kind))

    network = trained("2-2", table(frame(first)))
    expected = gradients(network, AB, np.eye(2)[frame(int).tall])
    np.testing.assert_equal(gradients(network, AB, table(frame(then))), expected)


def test_a_code_in_a_frames_text_keeps_its_zeros(table):
    frame = AB.assign(agent=["007", "100"] * 12)
    network = trained("2-2", frame)
    assert network.recipe.coding.outputs["y"].classes == ("007", "100")
    expected = gradients(network, AB, np.eye(2)[[0, 1] * 12])
    np.testing.assert_equal(gradients(network, AB, table(frame)), expected)
