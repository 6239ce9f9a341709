"""Pictures and tables for papers."""

import csv
from functools import cache

import matplotlib
import numpy as np
import pytest
from legibility import assert_legible, texts
from matplotlib.figure import Figure

import selfdual as sd
from selfdual.views.tables import Table

COLUMN = 3.4


@cache
def training():
    return sd.train("4-8-3", "iris", bits=8, epochs=5)


@cache
def sweep():
    grid = {"network": "2-2-1", "fixed": ["8.4", "12.8", "16.12"], "seed": [0, 1]}
    return sd.sweep({"command": "compare", "grid": grid}, workers=1)


PICTURES = {
    "timeline": lambda: sd.simulate("chain", [0.5, -1, 1.5], interval="auto").timeline,
    "timelines": lambda: sd.compare("4-8-3").timeline,
    "schematic": lambda: sd.simulate("chain", construction="loaded").schematic,
    "blocks": lambda: sd.compare("20-10-3").schematic,
    "folded": lambda: sd.compare("8-6-3", multipliers=4).timeline,
    "curve": lambda: training().plot,
    "ranges": lambda: training().plot_ranges,
    "means": lambda: sweep().plot,
    "front": lambda: sweep().plot_front,
    "slopes": lambda: sd.check(sd.element(lambda x: sd.relu(x), partials=lambda x: 1)).plot,
}


@pytest.fixture(scope="module", params=PICTURES)
def draw(request):
    return PICTURES[request.param]()


def test_it_is_legible_and_uncut_in_a_column(draw):
    figure = draw(figsize=COLUMN)
    assert figure.get_figwidth() == pytest.approx(COLUMN)
    assert_legible(figure)


def test_it_follows_the_users_settings(draw):
    with matplotlib.rc_context({"font.family": "serif", "font.size": 11, "text.color": "green"}):
        figure = draw(figsize=(20, 30))
    assert [*figure.get_size_inches()] == pytest.approx([20, 30])
    assert {tuple(each.get_fontfamily()) for each in texts(figure)} == {("serif",)}
    assert min(each.get_fontsize() for each in texts(figure)) > 9
    assert "#008000" in {matplotlib.colors.to_hex(each.get_color()) for each in texts(figure)}


def test_it_keeps_to_the_axes_that_it_is_given(draw):
    figure = Figure((14, 14))
    other, own = figure.subplots(1, 2)
    assert draw(ax=own) is figure
    drawn = [each for axes in figure.axes if axes is not other for each in (axes, *axes.child_axes)]
    assert any(each.has_data() or each.patches for each in drawn) and not other.has_data()
    assert all(each.get_window_extent().x0 > other.bbox.x1 for each in drawn)


@pytest.mark.parametrize("size", [0, "wide", (3, 4, 5), (None, 3), float("nan"), 1e6, ()], ids=str)
def test_a_size_that_is_none_is_refused(size):
    with pytest.raises(sd.InputError, match="figsize must be"):
        sd.schematic("chain", figsize=size)


def test_too_little_room_gets_a_notice(caplog):
    sd.compare("chain").schematic(figsize=(3.4, 2))
    assert "Give it more room" in caplog.text


def test_latex_keeps_names_as_text():
    text = Table(("a_b", "50%"), [("[x] $y$", 1234), ("*{z}", 0.5)]).latex()
    assert [" ".join(line.split()) for line in text.splitlines()][2:6] == [
        r"a\_b & 50\% \\",
        r"\midrule",
        r"{[}x] \$y\$ & 1,234 \\",
        r"{*}\{z\} & 0.5 \\",
    ]


def test_the_commands_write_them(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        cli("compare", "chain", "--latex", "a.tex", "--plot", "a.png", "--figsize", 3.4).status == 0
    )
    assert "links & 6 & 20 & 27" in " ".join((tmp_path / "a.tex").read_text().split())
    assert matplotlib.image.imread("a.png").shape[1] == 680
    result = cli(
        "train", "4-3", "iris", "--epochs", 2, "--csv", "a.csv", "--latex", "b.tex", "--json"
    )
    rows = [*csv.DictReader((tmp_path / "a.csv").read_text().splitlines())]
    assert np.isclose(float(rows[2]["test_loss"]), result.json["test_loss"])
    assert "applies to a picture" in cli("compare", "chain", "--figsize", 3.4).err


def test_the_terminal_has_a_dozen_rows_unless_all_are_asked_for(cli):
    short, full = (cli("compare", "4-8-3", *flag).out.split("\n\n")[2] for flag in ([], ["--full"]))
    assert len(short.splitlines()) == 2 + 11
    assert len(full.splitlines()) == 2 + len(sd.compare("4-8-3").table().rows) > 35
