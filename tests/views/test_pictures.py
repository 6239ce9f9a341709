"""Timelines and schematics: what is in them, that it can be read, and how they are asked for."""

import importlib
import itertools
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from legibility import assert_legible, texts
from matplotlib.figure import Figure
from random_networks import random_netlist

import selfdual as sd
from selfdual.elements.catalogue import ELEMENTS
from selfdual.views import diagram as diagrams
from selfdual.views.layers import bands
from selfdual.views.layout import Layout
from selfdual.views.rows import Grain
from selfdual.views.timeline import choices
from selfdual.wiring.constructions import CONSTRUCTIONS

ROOT = Path(__file__).parents[2]


def spans(run, grain=Grain.EACH, **options):
    """For each row's name, what happens in it."""
    drawn = choices(run.recording, **options)[grain]
    found = {name: set() for name, *_ in drawn.rows}
    for row, what, start, stop, sample, value in drawn.spans:
        found[drawn.rows[row][0]].add((what, start, stop, value) + (sample,) * (run.samples > 1))
    return found


def test_a_synapses_timeline_is_the_one_worked_out_by_hand(engine):
    run = sd.simulate("synapse", 2, parameters={"weight": 3}, backward=-1, engine=engine)
    assert spans(run) == {
        "synapse.weight": {("forward", -1, -1, "3"), ("backward", 9, 10, "−2")},
        "synapse.x": {("forward", 0, 1, "2"), ("backward", 9, 10, "−3")},
        "synapse": {("working", 1, 3, ""), ("storing", 1, 7, ""), ("working", 7, 9, "")},
        "evaluator.y": {("forward", 3, 4, "6"), ("backward", 6, 7, "−1")},
        "evaluator": {("working", 4, 6, "")},
    }
    assert {"2", "3", "6", "−1", "−2", "−3"} <= {t.get_text() for t in run.timeline().axes[0].texts}


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("seed", range(3))
def test_every_link_is_in_one_row_at_every_grain_with_its_ticks(name, seed):
    run = sd.simulate(random_netlist(seed, size=3 + 4 * seed), construction=name)
    schedule, source = run.trace.schedule, run.circuit.source
    busy = {t for s in source for t in range(schedule.sent[s], schedule.arrival[s])}
    for drawn in choices(run.recording).values():
        assert sum(n for _, of_links, n in drawn.rows if of_links) == run.circuit.links
        on_links = [span for span in drawn.spans if drawn.rows[span.row][1]]
        assert {t for span in on_links for t in range(span.start, span.stop)} == busy


def test_patterns_and_a_window_choose_what_is_drawn():
    run = sd.simulate("chain", np.arange(50), interval=10, hardware={"delay": {"derive": 4}})
    found = spans(run, signals="tanh.*", ticks=(100, 110))
    assert list(found) == ["tanh.x", "tanh"]
    assert ("forward", 103, 104, "8", 10) in found["tanh.x"]
    assert {each[-1] for each in found["tanh"]} == {8, 9, 10}


@pytest.mark.parametrize(
    ("interval", "hardware", "row", "tick"),
    [
        (3, {}, "tanh", 7),
        (10, {"delay": {"turnaround": 1}}, "synapse2.x", 18),
        (10, {"storage": {"depth": 2}}, "synapse1", 21),
    ],
)
def test_a_hazard_is_marked_in_its_row(interval, hardware, row, tick):
    with pytest.raises(sd.HazardError) as caught:
        sd.simulate("chain", [1, 2, 3], interval=interval, hardware=hardware)
    (axes,) = caught.value.run.timeline().axes
    ((x, y),) = [line.get_xydata()[0] for line in axes.lines if line.get_marker() == "X"]
    assert (x, axes.get_yticklabels()[int(y)].get_text()) == (tick, row)
    assert axes.figure.texts[1].get_text().startswith(f"Hazard at tick {tick}")
    drawn = [each for row in spans(caught.value.run).values() for each in row]
    assert not [each for each in drawn if each[2] > tick and each[3]]


@pytest.mark.parametrize("network", ["chain", "4-8-3", "784-128-10"])
def test_comparisons_are_legible_and_share_one_time_axis(network):
    comparison = sd.compare(network)
    figure = comparison.timeline()
    assert len(figure.axes) == 3 and len({axes.get_xlim() for axes in figure.axes}) == 1
    assert_legible(figure)
    assert_legible(comparison.schematic())


def test_overlapping_samples_are_legible():
    assert_legible(sd.simulate("chain", np.linspace(-1, 1, 9), interval="auto").timeline())


def test_a_schematic_of_chain_has_a_numbered_line_for_each_link(construction):
    links = {"self-dual": 6, "loaded": 20, "unified": 27}[construction]
    (axes,) = sd.schematic("chain", construction=construction).axes
    assert sum((patch.get_gid() or "").startswith("link-") for patch in axes.patches) == links
    numbers = [int(text.get_text()) for text in axes.texts if text.get_text().isdecimal()]
    assert numbers == list(range(1, links + 1))


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize("most", [0, 120])
def test_a_diagram_shows_each_link_once_and_no_wire_meets_a_box(monkeypatch, name, prune, most):
    monkeypatch.setattr(diagrams, "MOST_LINKS_DRAWN", most)
    for seed in range(3):
        drawn = diagrams.diagram(sd.wire(random_netlist(seed, size=6), name, prune))
        roles = sum((node.inner for node in drawn.nodes), Counter())
        for wire in drawn.wires:
            roles[wire.role] += wire.links
        assert roles == drawn.links_by_role
        layout = Layout(drawn, dict.fromkeys(drawn.nodes, (1, 0.3)), gap=0.5, pitch=0.1)
        assert all(layout.routes)
        for above, below in (pair for each in layout.columns for pair in itertools.pairwise(each)):
            assert below.y - above.y >= (above.height + below.height) / 2 + 0.099


def test_layers_follow_the_forward_wave_though_weights_are_shared():
    net = sd.Builder()
    with net.layer("first"):
        hidden = net.apply(sd.tanh, net.input("x", 2))
    with net.layer("second"):
        net.output("y", net.synapse(net.parameter("shared", 2.0), hidden))
    rows = spans(sd.simulate(net.build()), Grain.LAYER)
    assert list(dict.fromkeys(r.split(":")[0] for r in rows)) == ["first", "second", "evaluator"]


@pytest.mark.parametrize("construction", ["loaded", "unified"])
@pytest.mark.parametrize(
    ("network", "layers"), [("chain", ["chain"]), ("4-8-3", ["layer1", "layer2"])]
)
def test_twice_dual_layers_are_drawn_in_forward_order(construction, network, layers):
    expected = ["input", *layers, "loss", "output"]
    _, names = bands(sd.wire_twice(network, construction), 20)
    assert [name for name in names if name in expected] == expected


def test_twice_dual_circuits_can_be_drawn():
    comparison = sd.compare("chain", order=2)
    for figure in comparison.timeline(), comparison.schematic():
        written = " ".join(text.get_text() for text in texts(figure))
        assert all(f"{cost.links} links" in written for cost in comparison.constructions.values())


def test_names_stay_text_whatever_the_users_matplotlib_settings(tmp_path):
    net = sd.Builder("$a^$")
    with net.layer("$x^$"):
        net.output("y", net.apply(sd.tanh, net.input("<script>")))
    run = sd.simulate(net.build())
    with matplotlib.rc_context({"text.usetex": True}):
        run.timeline(tmp_path / "t.svg").savefig(tmp_path / "again.png")
        run.schematic(tmp_path / "s.svg")
    assert "$x^$.tanh.x" in "".join(ElementTree.parse(tmp_path / "t.svg").getroot().itertext())
    assert "<script>" in "".join(ElementTree.parse(tmp_path / "s.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_plot_writes_the_format_that_its_name_says_and_the_same_each_time(
    cli, tmp_path, name, start
):
    written = []
    for _ in range(2):
        assert cli("simulate", "synapse", "--plot", tmp_path / "new" / name).status == 0
        written.append((tmp_path / "new" / name).read_bytes())
    assert written[0].startswith(start) and written[0] == written[1]


def test_results_show_in_a_notebook():
    run = sd.simulate("synapse")
    assert "<table>" in run._repr_html_()
    for figure in run.timeline(), run.schematic():
        assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")


def test_drawing_needs_no_display_and_is_not_imported_before_it_is_used(python):
    script = """
import sys, selfdual.cli, selfdual as sd
run = sd.simulate("synapse")
assert not {"matplotlib", "jinja2", "vcd"} & set(sys.modules)
run.timeline()._repr_png_()
assert "matplotlib.pyplot" not in sys.modules
"""
    assert python("-c", script) == (0, "", "")


def test_a_hazard_still_writes_every_view_and_exits_with_1(cli, tmp_path):
    names = {"plot": "p.svg", "report": "r.html", "vcd": "w.vcd", "csv": "t.csv"}
    asked = [each for option, name in names.items() for each in (f"--{option}", tmp_path / name)]
    outcome = cli("simulate", "chain", "--set", "x=1,2", "--interval", 3, *asked)
    assert (outcome.status, outcome.out) == (1, "") and "Hazard at tick 7" in outcome.err
    assert {path.name for path in tmp_path.iterdir()} == set(names.values())
    assert all("Hazard at tick 7" in (tmp_path / n).read_text("utf-8") for n in ("p.svg", "r.html"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--plot a.jpg", "ends in .png or .svg or .pdf"),
        ("--vcd model.onnx", "ends in .vcd"),
        ("--report folder.html", "it is a folder"),
        ("--schematic x.csv/a.png", "not a writable folder"),
        ("--input x.csv --csv ./x.csv", "would overwrite"),
        ("--plot a.png --schematic a.png", "would overwrite"),
        ("--plot a.png --signals tanh.z", "No link of the self-dual circuit matches 'tanh.z'"),
        ("--vcd a.vcd --signals tanh.z", "No link of the self-dual circuit matches 'tanh.z'"),
        ("--plot a.png --ticks 5", "FIRST:LAST"),
        ("--plot a.png --ticks 9:3", "a first and a later"),
        ("--ticks 0:9", "Add --plot or --report"),
        ("--signals tanh.x", "Add one of them"),
    ],
)
def test_a_bad_request_is_refused_before_the_run(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("selfdual.cli.simulate.simulate", lambda *_, **__: pytest.fail("It ran."))
    (tmp_path / "folder.html").mkdir()
    (tmp_path / "x.csv").write_text("1\n")
    outcome = cli("simulate", "chain", *arguments.split())
    assert outcome.status == 2 and message in outcome.err
    assert len(list(tmp_path.iterdir())) == 2 and (tmp_path / "x.csv").read_text() == "1\n"


@pytest.mark.parametrize(
    ("ticks", "message"), [((9000, 9100), "Nothing happens"), ((0, 9000), "room for 200")]
)
def test_a_window_with_nothing_or_too_much_in_it_is_refused(ticks, message):
    with pytest.raises(sd.InputError, match=message):
        sd.simulate("synapse", np.zeros(300)).timeline(ticks=ticks)


def test_the_benches_run_and_cover_every_element(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr(sys, "argv", ["bench", str(tmp_path)])
    for path in sorted((ROOT / "sim").glob("*.py")):
        importlib.import_module(f"sim.{path.stem}")
    plotted = {path.stem for path in tmp_path.glob("*.png")}
    assert plotted >= {*ELEMENTS, "adder", "branch", "chain-self-dual", "chain-unified"}
    told = capsys.readouterr().out
    assert "emits y = 6" in told and "returns dF/dweight = 2, dF/dx = 3" in told
    for hazard in ("busy element", "link collision", "overwritten storage"):
        assert f": {hazard} at" in told
