"""A table as people save it gives the clean table's result, or a message that names the cause."""

import bz2
import gzip
import lzma

import duckdb
import numpy as np
import pandas
import pytest

import selfdual as sd
from selfdual.data.sources import load_data
from selfdual.data.tables import Reading

HEADER = ["length", "width", "kind"]
ROWS = [["5.1", "3.5", "ash"], ["-4.25", "3", "elm"], ["0.5", "1.125", "ash"], ["7", "2.5", "oak"]]
SUFFIXES = {gzip: "gz", bz2: "bz2", lzma: "xz"}
NETWORK = sd.load("2-3")


def text(rows=(HEADER, *ROWS), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def changed(row, column, cell, rows=ROWS):
    rows = [list(each) for each in rows]
    rows[row][column] = cell
    return text([HEADER, *rows])


def read(folder, content, network=NETWORK, name="table.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_data(folder / name, network, Reading(**options))


def assert_clean(data):
    assert data.inputs.tolist() == [[5.1, 3.5], [-4.25, 3], [0.5, 1.125], [7, 2.5]]
    assert data.targets.among(("ash", "elm", "oak")).tolist() == [0, 1, 0, 2]
    assert len(data.targets.classes()) == 3


EUROPEAN = text(separator=";").replace(".", ",")
SAME = {
    "clean": text(),
    "no header": text(ROWS),
    "tabs": text(separator="\t"),
    "semicolons and decimal commas": EUROPEAN,
    "decimal commas and no header": EUROPEAN.split("\n", 1)[1],
    "quoted decimal commas": text([[f'"{c.replace(".", ",")}"' for c in row] for row in ROWS]),
    "byte-order mark": "\ufeff" + text(),
    "byte-order mark and no header": "\ufeff" + text(ROWS),
    "Windows line ends": text(end="\r\n"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "title": "Trees of 2024\n\n" + text(),
    "padded title": "Trees,,\n,,\n" + text(),
    "title and no header": "Trees\n" + text(ROWS),
    "title with a comma over semicolons": "Trees, measured\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# exported\n# by hand\n" + text(),
    "blank rows": text(end="\n\n") + ",,\n  \n",
    "spaces": text(separator=" , "),
    "trailing separators": text(end=",\n"),
    "UTF-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "cp1252": ("Höhe,Breite,Art\n" + text(ROWS)).encode("cp1252"),
    "all in quotes": text([[f'"{cell}"' for cell in row] for row in (HEADER, *ROWS)]),
    "separators after the data alone": text([HEADER]) + text(ROWS, end=",\n"),
    "NumPy's header": "# " + text(),
    "a data frame's index": text([["", *HEADER], *([str(i), *r] for i, r in enumerate(ROWS))]),
    "its index and its column numbers": text(
        [["", "0", "1", "2"], *([str(i), *r] for i, r in enumerate(ROWS))]
    ),
    "title with a number": "Trees,2024\n" + text(),
    "padded titles with numbers": "2024,,\nPlot,7,\nTrees,,\n" + text(),
    "R's header": text([HEADER, *([f'"{i + 1}"', *r] for i, r in enumerate(ROWS))]),
    "R's header over named rows": text([HEADER, *([f"t{i}", *r] for i, r in enumerate(ROWS))]),
    "capitals": changed(2, 2, " ASH "),
}


@pytest.mark.parametrize("form", SAME)
def test_the_form_of_a_table_does_not_matter(form, tmp_path):
    assert_clean(data := read(tmp_path, SAME[form]))
    if "length" in str(SAME[form]):
        assert data.columns.inputs == ("length", "width")


MANY = ROWS * 6000
FAULTS = {
    "word": (changed(1, 1, "wide"), "data row 2, column 'width': 'wide' is not a finite number"),
    "NaN": (changed(2, 0, "NaN"), "data row 3, column 'length': the cell is empty.*--missing"),
    "huge": (changed(2, 0, "1e999"), "data row 3, column 'length': 'inf' is not a finite"),
    "gap": (changed(3, 0, ""), "data row 4, column 'length': the cell is empty"),
    "no label": (changed(0, 2, ""), "data row 1, column 'kind': the cell is empty"),
    "short first row": (text([["5.1"], *ROWS]), "data row 1, column 2: the row ends"),
    "first row of words": (text([HEADER, ["?", "?", "ash"], *ROWS]), "data row 1, column 'length'"),
    "thousands": (
        text([HEADER, ['"1,250"', "3", "ash"]]),
        "decimal comma or a thousands separator",
    ),
    "commas and points": (changed(0, 0, '"5,1"'), "other numbers have a decimal comma"),
    "points for thousands": ("a;b;c\n0,5;1;1.510\n1,5;2;970\n", "row 1, column 'c': '1.510' has a"),
    "late word": (changed(23_000, 1, "x", MANY), "data row 23,001, column 'width': 'x'"),
    "late extra cell": (changed(23_000, 2, "ash,9", MANY), "data row 23,001, column 4: '9' is one"),
    "open quote": (changed(1, 2, '"elm'), "quote"),
    "two lone quotes": (changed(1, 2, '"', [*ROWS, ["1", "2", '"'], *ROWS]), "line 3: a quote"),
    "two quotes in the first column": (changed(1, 0, '"', [*ROWS, ['"', "2", "ash"]]), "quote"),
    "quote in a number": (changed(1, 1, '"2"5'), "line 3: a quote"),
    "a cell too many in every row": (text([HEADER]) + text(ROWS, end=",9\n"), "one too many"),
    "underscore": (changed(1, 1, "1_0"), "data row 2, column 'width': '1_0' is not"),
    "extra cells": (changed(23_000, 2, "ash,,,9", MANY), "column 6: '9' is one too many"),
    "first row with gaps": (text([["NA", "NA", "7.5"], *ROWS]), "data row 1, column 1: the cell"),
    "NaN label": (changed(1, 2, "NaN"), "data row 2, column 'kind': the cell is empty"),
    "column numbers or data": ("0,1,2\n3,4,0\n5,6,1\n", "--header or --no-header"),
    "years or data": ("2021,2022,2023\n0.5,1.5,2.0\n3.5,4.5,5.5\n", "--header or --no-header"),
    "numbers above labels": ("1,2,3\n0.5,1.5,ash\n3.5,4.5,elm\n", "--header or --no-header"),
    "a number and no header": ("Trees,2024\n" + text(ROWS), "--header or --no-header"),
    "NA among words": (changed(1, 2, "NA"), "row 2, column 'kind'.*empty, or marked as missing"),
    "word in the first row": (text([["5.1", "x", "ash"], *ROWS]), "'x' beside numbers"),
    "constant last column": ("1,5,0\n2,6,0\n0,7,0\n", "same value in every row.*--target"),
    "label first": ("label,a,b\n1,5,0\n2,6,1\n0,7,2\n", "'label' is named like one"),
    "label first and unnamed": ("1,5,0\n2,6,0\n0,7,1\n", "first column has one for each class"),
    "extra column": (text([["id", *HEADER], *(["1", *r] for r in ROWS)]), "3 column.*--ignore"),
    "header only": (text([HEADER]), "no rows of data"),
    "empty": ("", "no rows of data"),
    "spreadsheet": (b"PK\x03\x04" + bytes(range(256)), "UTF-8"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(fault, tmp_path):
    content, message = FAULTS[fault]
    with pytest.raises(sd.InputError, match=message):
        read(tmp_path, content)


def test_columns_are_chosen_by_name_or_number(tmp_path):
    content = text([["Kind ", "id", "length", "width"], *([k, "a7", x, y] for x, y, k in ROWS)])
    assert_clean(read(tmp_path, content, target=["kind"], ignore=["2"]))
    with pytest.raises(sd.InputError, match="Did you mean 'Kind'"):
        read(tmp_path, content, target=["kinds"])


def test_a_data_frames_column_numbers_are_a_header(tmp_path):
    data = read(tmp_path, "0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n", sd.load("2-1"))
    assert (data.inputs.tolist(), data.targets.tolist()) == (
        [[0.5, 1.5], [3.5, 4.5]],
        [[2.5], [5.5]],
    )


def test_a_path_is_no_pattern_and_adds_no_column(tmp_path):
    (folder := tmp_path / "rate=1").mkdir()
    (folder / "t1.csv").write_text(text(ROWS[:1]))
    assert_clean(read(folder, text(), name="t[1].csv"))


def test_parquet(tmp_path):
    (tmp_path / "t.csv").write_text(text())
    duckdb.read_csv(str(tmp_path / "t.csv")).write_parquet(str(tmp_path / "t.parquet"))
    assert_clean(load_data(tmp_path / "t.parquet", NETWORK))
    with pytest.raises(sd.InputError, match="Cannot read"):
        read(tmp_path, (tmp_path / "t.parquet").read_bytes()[:-20], name="cut.parquet")


def test_a_misspelt_label_is_listed(tmp_path):
    (tmp_path / "t.csv").write_text(changed(2, 2, "ahs"))
    with pytest.raises(sd.InputError, match=r"4 different label\(s\) \(ahs, ash, elm, oak\)"):
        sd.train(NETWORK, tmp_path / "t.csv")


def test_capitals_count_where_the_network_has_a_class_for_each():
    training = sd.train("1-3", ([[0], [1], [2]], ["a", "A", "b"]), test_share=0, epochs=1)
    assert training.recipe.coding.outputs["y"].classes == ("A", "a", "b")


def test_simulate_reads_inputs_and_targets_from_tables(tmp_path):
    (tmp_path / "x.csv").write_text("a;b\n0,5;1\n2;-3\n")
    (tmp_path / "y.tsv").write_text("1\t0\t0\n0\t1\t0.5\n")
    tables = sd.simulate(NETWORK, tmp_path / "x.csv", target=tmp_path / "y.tsv")
    arrays = sd.simulate(NETWORK, [[0.5, 1], [2, -3]], target=[[1, 0, 0], [0, 1, 0.5]])
    np.testing.assert_array_equal(tables.gradients["x"], arrays.gradients["x"])


def test_simulate_finds_single_inputs_by_name(tmp_path):
    (tmp_path / "x.csv").write_text("x2,x1\n4,1\n")
    assert sd.simulate("quotient", tmp_path / "x.csv").outputs["y"] == [0.25]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": [[1, 2]], "b": [0]}, "Name them x and y"),
        ({"x": [[1, 2], [3, 4]], "y": [0, 1, 2]}, "2 rows of inputs but 3 of targets"),
        ({"x": [[1, 2, 3]], "y": [0]}, r"shape \(1, 3\)"),
        ({"x": [[1, np.inf]], "y": [0]}, r"inf at \[0,1\]"),
        ({"x": np.zeros((0, 2)), "y": []}, r"shape \(0, 2\)"),
        ({"x": [[1, 2], [3, 4]], "y": [0.5, 1]}, "1 column.*3 signal"),
        ({"x": [[1, 2]], "y": np.array([{}], object)}, "not a whole NumPy file of numbers"),
    ],
)
def test_a_faulty_npz_file_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(sd.InputError, match=message):
        sd.train(NETWORK, tmp_path / "d.npz")


def test_a_target_that_is_named_twice_is_one_column(tmp_path):
    assert_clean(read(tmp_path, text(), target=["kind", "3"]))


def test_an_enormous_row_is_refused_before_it_is_parsed(tmp_path):
    with pytest.raises(sd.InputError, match=r"200,000 cells.*\.npz"):
        read(tmp_path, text([["1"] * 200_001] * 3))


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compressed_table(module, tmp_path):
    name, packed = f"t.csv.{SUFFIXES[module]}", module.compress(text().encode())
    assert_clean(read(tmp_path, packed, name=name))
    with pytest.raises(sd.InputError, match="Cannot read"):
        read(tmp_path, packed[:-9], name=name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_accents_are_read_in_every_encoding(encoding, tmp_path):
    data = read(tmp_path, changed(23_000, 2, "frêne", MANY).encode(encoding))
    assert data.targets.classes() == ("ash", "elm", "frêne", "oak")


def test_options_settle_what_is_ambiguous(tmp_path):
    counting, commas = "0,1,2\n3,4,0\n5,6,1\n", "a;b;c\n1,250;3;ash\n2,500;4;elm\n"
    assert read(tmp_path, counting, header=True).inputs[0].tolist() == [3, 4]
    assert read(tmp_path, counting, header=False).inputs[0].tolist() == [0, 1]
    assert read(tmp_path, commas, decimal="comma").inputs[0].tolist() == [1.25, 3]
    assert read(tmp_path, commas, decimal="point").inputs[0].tolist() == [1250, 3]
    assert read(tmp_path, "a;b;c\n1.510,5;3;a.b\n", decimal="comma").inputs[0, 0] == 1510.5


def test_a_remark_over_several_lines_is_one_cell(tmp_path):
    rows = [[*HEADER, "remark"], *([*row, '"tall, and\nold"'] for row in ROWS)]
    assert_clean(read(tmp_path, text(rows), ignore=["remark"]))


BIRDS = pandas.DataFrame(
    {
        "kind": ["tit", "owl"] * 20,
        "home": ["north", "South", "south", "east"] * 10,
        "mass": [10.0, 500.0] * 20,
        "ringed": [True, False, False, True] * 10,
    }
).assign(mass=lambda birds: birds.mass + birds.index)
GAPPY = BIRDS.assign(
    kind=BIRDS.kind.mask(BIRDS.index == 0),
    home=BIRDS.home.mask(BIRDS.index == 2),
    mass=BIRDS.mass.mask(BIRDS.index == 5),
)


@pytest.fixture(params=["frame", "csv", "parquet"])
def saved(request, tmp_path):
    def save(frame):
        path = tmp_path / f"birds.{request.param}"
        frame.to_csv(tmp_path / "birds.csv", na_rep="NA")
        if request.param == "parquet":
            duckdb.from_df(frame.astype({"kind": object, "home": object})).write_parquet(str(path))
        return frame if request.param == "frame" else path

    return save


def test_text_inputs_become_a_signal_for_each_value_and_are_saved(saved, tmp_path):
    sd.train("5-2", saved(BIRDS), target="kind", epochs=20, out=(run := tmp_path / "run"))
    names = sd.load(run).recipe.coding.columns.signal_names
    assert [each.lower() for each in names] == [
        "home=east",
        "home=north",
        "home=south",
        "mass",
        "ringed",
    ]
    few = saved(BIRDS[["ringed", "mass", "home", "kind"]][:2])  # which lack one of the homes
    assert sd.predict(run, few).tolist() == ["tit", "owl"]
    assert sd.predict(run, [["east", 500, True]]).tolist() == ["owl"]
    with pytest.raises(sd.InputError, match="'west', which is none of the values of column 'home'"):
        sd.predict(run, saved(BIRDS.replace("east", "west")))
    with pytest.raises(sd.InputError, match=r"make 5 .*home has 3.*takes 3"):
        sd.train("3-2", saved(BIRDS), target="kind")


def test_empty_cells_are_refused_dropped_or_filled(saved):
    options = {"network": "5-2", "data": saved(GAPPY), "target": "kind", "epochs": 1}
    with pytest.raises(sd.InputError, match=r"the cell is empty.*--missing"):
        sd.train(**options)
    dropped = sd.train(**options, missing="drop", test_share=0.5)
    assert dropped.samples + len(dropped.test_rows) == 37
    assert not {0, 2, 5} & set(dropped.test_rows) and dropped.test_rows.max() > 36

    filled = sd.train(**options, missing="mean")
    mass = GAPPY.mass.drop([0, *filled.test_rows]).mean()
    assert filled.recipe.coding.means[3] == pytest.approx(mass)
    whole = sd.simulate(filled.network, GAPPY.fillna({"mass": mass})).inputs["x"]
    np.testing.assert_allclose(sd.simulate(filled.network, options["data"]).inputs["x"], whole)


def test_a_data_frame_is_read_by_its_names():
    frame = pandas.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    training = sd.train("2-1", (frame, frame.a - 3 * frame.b), epochs=2)
    expected = training.predict(frame.to_numpy())
    np.testing.assert_array_equal(training.predict(frame[["b", "a"]]), expected)
    np.testing.assert_array_equal(training.predict(frame[["b", "a"]].iloc[0]), expected[:1])
    with pytest.raises(sd.InputError, match=r"lacks columns.*: b"):
        training.predict(frame.rename(columns={"b": "c"}))


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_in_an_array_is_no_class(gap):
    data = np.eye(4)[:, :2], np.array(["ash", "elm", gap, "ash"], object)
    with pytest.raises(sd.InputError, match="Row 3 of the target has no label"):
        sd.train(NETWORK, data)
    assert sd.train("2-2", data, missing="drop", epochs=1, test_share=0).samples == 3


@pytest.mark.parametrize("trained", [False, True])
def test_simulate_takes_x_and_y_from_a_file_in_any_letter_case(trained, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 9, 2))
    np.savez(path := tmp_path / "XY.npz", X=x, Y=y)
    network = sd.train("2-2", path, epochs=1).network if trained else "2-2"
    expected = sd.simulate(network, x, target=y).gradients
    np.testing.assert_equal(sd.simulate(network, path, target=path).gradients, expected)
    np.savez(path, first=x, second=y)
    with pytest.raises(sd.InputError, match="Name them x and y"):
        sd.simulate(network, x, target=path)


def test_ctrl_c_during_a_load_is_an_interruption(cli, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text(text())
    monkeypatch.setattr("selfdual.data.csv_files.number_in", interrupted)
    assert cli("train", "2-3", tmp_path / "t.csv", "--missing", "drop").status == 130


@pytest.mark.parametrize("first", [[3, 2, 1], [1, 2, 3.5]])
def test_other_whole_numbers_in_the_first_row_are_data(first, tmp_path):
    data = read(tmp_path, text([map(str, first)]) + "0.5,1.5,2.0\n3.5,4.5,5.5\n", sd.load("2-1"))
    assert data.inputs[0].tolist() == first[:2]


@pytest.mark.parametrize("header", ["", "length\n"])
def test_a_lone_column_is_not_split_at_its_decimal_commas(header, tmp_path):
    (tmp_path / "x.csv").write_text(header + "1,5\n2,25\n-3,5\n")
    run = sd.simulate("1-1", tmp_path / "x.csv", decimal="comma")
    assert run.inputs["x"].ravel().tolist() == [1.5, 2.25, -3.5]


@pytest.mark.parametrize("name", ["__index_level_0__", "id"])
def test_the_index_in_a_parquet_file_is_neither_target_nor_input(name, tmp_path):
    frame = pandas.DataFrame([[*row, 9 - i] for i, row in enumerate(ROWS)], columns=[*HEADER, name])
    told = f"""'{{"index_columns": ["{name}"]}}'""" if name == "id" else "'{}'"
    with duckdb.connect() as database:
        database.register("trees", frame.astype(dict.fromkeys(HEADER, object)))
        database.execute(f"copy trees to '{tmp_path}/t.parquet' (kv_metadata {{pandas: {told}}})")
    assert_clean(load_data(tmp_path / "t.parquet", NETWORK))


def test_a_duckdb_relation_is_a_table(tmp_path):
    (tmp_path / "t.csv").write_text(text())
    with duckdb.connect() as database:
        assert_clean(load_data(relation := database.read_csv(str(tmp_path / "t.csv")), NETWORK))
    with pytest.raises(sd.InputError, match="Cannot read the DuckDB relation"):
        load_data(relation, NETWORK)
