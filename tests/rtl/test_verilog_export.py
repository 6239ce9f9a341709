"""What an export holds, what it refuses, and how it treats its folder."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from verilog_tools import assert_lints, assert_passes, top_level, yosys

import selfdual as sd
from selfdual.wiring.constructions import CONSTRUCTIONS

Q8 = {"numbers": {"fixed": "8.5"}}
FIXED = "--fixed", "8.5"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def ports(top, direction, ending):
    """The bits on each such port of the top level's instances."""
    return [
        tuple(bits)
        for cell in top["cells"].values()
        for port, bits in cell["connections"].items()
        if cell["port_directions"][port] == direction and port.endswith(ending)
    ]


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("network", ["chain", "2-2-1"])
def test_yosys_sees_as_many_links_as_compare_counts(network, name, tmp_path):
    top = top_level(sd.export_verilog(network, tmp_path, construction=name, hardware=Q8))
    readers = ports(top, "input", "_valid")
    assert len(readers) == sd.compare(network, constructions=name)[name].links
    assert set(readers) <= set(ports(top, "output", "_valid"))


def test_a_two_way_link_is_one_bus_of_the_wider_format(tmp_path):
    numbers = {"signals": "8.5", "gradients": "10.8", "weights": "12.9"}
    top = top_level(sd.export_verilog("chain", tmp_path, hardware={"numbers": numbers}))
    ends = ports(top, "inout", "_data")
    assert all(ends.count(bus) == 2 for bus in ends)
    assert sorted(map(len, set(ends))) == [10, 10, 10, 10, 12, 12]
    assert len(ports(top, "input", "_return")) == 6


@pytest.mark.parametrize("name", ["self-dual", "loaded", "unified", "paired"])
def test_it_lints_and_synthesises_without_latches(name, tmp_path):
    options = {"construction": name, "hardware": Q8, "batch": 2, "interval": "auto"}
    export = sd.export_verilog("1-2-1", tmp_path, **options)
    assert_lints(tmp_path)
    buffers = "-assert-min 1" if name == "self-dual" else "-assert-none"
    yosys(
        export,
        "synth -noabc; select -assert-none t:*LATCH* t:*latch* t:$_SR_*; "
        f"select -assert-min 1 t:*DFF*; select {buffers} t:$_TBUF_",
    )


def test_the_number_of_modules_does_not_grow_with_the_network(construction, tmp_path):
    small, large = (
        sd.export_verilog(sizes, tmp_path / sizes, construction=construction, hardware=Q8)
        for sizes in ("3-4-2", "6-9-5")
    )
    assert len(small.files) == len(large.files)


def test_keywords_and_odd_characters_as_names(construction, tmp_path):
    net = sd.Builder("module */ `define\n")
    rule = sd.element(lambda reg, wire, y, clk: reg * wire + y - clk, name="timer")
    names = ["input", "a.b", "a_b", "A_b", "вход", "", "9", "x" * 300, 'q"\\%d|`', "verilator lint"]
    signals = [net.input(name) for name in names]
    with net.layer("always @(*)"):
        weights = net.parameter("wire", [0.5, 0.25])
        terms = net.apply(rule, weights, net.adder(*signals, name="end"), *signals[:2], name="$end")
    net.output("output", net.adder(*terms, net.parameter("wire_0", 1), net.parameter("wire[0]", 1)))
    net.output("input", signals[0])
    net.output("valid\tnow", signals[1])
    export = sd.export_verilog(net.build(), tmp_path, construction=construction, hardware=Q8)
    assert "`вход`" in (tmp_path / "README.md").read_text("utf-8")
    assert_passes(tmp_path)
    assert_lints(tmp_path)
    assert "u_always_end" in top_level(export)["cells"]


@pytest.mark.parametrize("element", ["tanh", "adder", "branch"])
def test_a_network_with_no_parameters(element, tmp_path):
    sd.export_verilog(sd.wire(element, prune=element == "tanh"), tmp_path, hardware=Q8)
    assert_passes(tmp_path)
    assert_lints(tmp_path)


def test_exports_are_byte_identical_between_runs_and_engines(python, tmp_path):
    command = "-m", "selfdual", "export", "2-2-1", *FIXED, "--rounding", "stochastic", "--verilog"
    for number, engine in enumerate(["reference", "compiled"]):
        environment = os.environ | {"PYTHONHASHSEED": str(number)}
        assert python(*command, tmp_path / engine, "--engine", engine, env=environment).status == 0
    assert contents(tmp_path / "reference") == contents(tmp_path / "compiled")


def test_the_command_takes_samples_and_lists_what_it_wrote(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.eye(2).repeat(3, axis=0))
    np.save(tmp_path / "t.npy", np.arange(6) / 8)
    data = "--input", tmp_path / "x.npy", "--target", tmp_path / "t.npy"
    options = "--rate", 0.1, "--batch", 4, "--interval", 50, "--construction", "paired", "--json"
    found = cli("export", "2-1", *FIXED, "--verilog", tmp_path / "rtl", *data, *options).json
    assert (found["samples"], found["steps"], found["interval"]) == (6, 2, 50)
    assert sorted(found["files"]) == sorted(map(str, (tmp_path / "rtl").iterdir()))
    assert_passes(tmp_path / "rtl")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"hardware": None}, "float64 cannot be exported"),
        ({"hardware": Q8 | {"imperfections": {"forward_noise": 0.1}}}, "forward_noise"),
        ({"hardware": Q8 | {"imperfections": {"decay": 0.1, "cut": ["tanh.x"]}}}, "decay, cut"),
        ({"optimiser": "adam"}, "optimiser 'adam'"),
        ({"rate": float("nan")}, "rate"),
        ({"batch": 0}, "The batch must be"),
        ({"interval": "soon"}, "The interval must be"),
        ({"interval": 2**30}, "Give it fewer samples, or a shorter interval"),
        ({"inputs": np.ones((3, 2))}, "has shape"),
    ],
)
def test_what_has_no_hardware_form_is_refused_by_name(options, named, tmp_path):
    with pytest.raises(sd.InputError, match=named):
        sd.export_verilog(**{"network": "chain", "folder": tmp_path, "hardware": Q8} | options)
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("trained", "named", "remedy"),
    [
        ({"optimiser": "momentum"}, "optimiser 'momentum'", "--optimiser sgd"),
        ({"l2": 0.1}, "Regularisation (l2)", "--optimiser sgd"),
    ],
)
def test_a_saved_run_that_learned_otherwise_is_refused_with_a_remedy(
    trained, named, remedy, cli, tmp_path
):
    x = np.linspace(-1, 1, 10)[:, None]
    sd.train("1-1", (x, x / 2), epochs=1, rate=0.01, out=tmp_path / "run", **trained)
    command = "export", tmp_path / "run", *FIXED, "--verilog", tmp_path / "rtl"
    outcome = cli(*command)
    assert outcome.status == 2 and named in outcome.err and remedy in outcome.err
    assert cli(*command, *remedy.split()).status == 0


@pytest.mark.parametrize(("loss", "threshold"), [(None, "0"), ("squared-error", "0.5")])
def test_the_readme_says_how_to_read_two_classes(loss, threshold, tmp_path):
    x = np.linspace(-1, 1, 10)[:, None]
    trained = sd.train("1-1", (x, np.where(x[:, 0] > 0, "yes", "no")), epochs=1, loss=loss)
    sd.export_verilog(trained.network, tmp_path, hardware=Q8, loss="squared-error")
    readme = (tmp_path / "README.md").read_text("utf-8")
    assert f"are `no`, `yes`.\nA lone output above {threshold} means the second" in readme


def test_an_unsafe_interval_is_a_hazard(cli, tmp_path):
    outcome = cli("export", "chain", *FIXED, "--verilog", tmp_path, "--interval", 2)
    assert outcome.status == 1 and "The nearest safe interval is" in outcome.err
    assert not contents(tmp_path)


def test_an_earlier_export_goes_and_the_users_files_stay(tmp_path):
    sd.export_verilog("2-2-1", tmp_path, construction="unified", hardware=Q8)
    mine = {
        "notes.txt": b"\xff mine",
        "sd_mine.v": b"// nothing yet\n",
        "saved.hex": (tmp_path / "weights.hex").read_bytes(),
    }
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    export = sd.export_verilog("chain", tmp_path, hardware=Q8)
    assert contents(tmp_path) == mine | {path.name: path.read_bytes() for path in export.files}
    assert_passes(tmp_path)


def test_a_users_file_of_the_same_name_is_not_overwritten(cli, tmp_path):
    (tmp_path / "README.md").write_text("My project")
    outcome = cli("export", "chain", *FIXED, "--verilog", tmp_path)
    assert outcome.status == 2 and "README.md. Move them" in outcome.err
    outcome = cli("export", "chain", *FIXED, "--verilog", tmp_path / "README.md")
    assert outcome.status == 2 and "it is a file" in outcome.err
    assert contents(tmp_path) == {"README.md": b"My project"}


def test_a_full_disk_leaves_the_earlier_export_whole(tmp_path, monkeypatch):
    sd.export_verilog("2-1", tmp_path, hardware=Q8)
    before = contents(tmp_path)

    def full(*_):
        yield "module"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("selfdual.rtl.top._text", full)
    with pytest.raises(sd.InputError, match="No space left"):
        sd.export_verilog("chain", tmp_path, hardware=Q8)
    assert contents(tmp_path) == before


def test_if_either_of_two_exports_fails_neither_is_written(cli, tmp_path):
    (tmp_path / "file").write_text("mine")
    for rtl, model in (("rtl", "file/model.onnx"), ("file", "model.onnx")):
        both = "--verilog", tmp_path / rtl, "--onnx", tmp_path / model
        assert cli("export", "2-1", *FIXED, *both).status == 2
        assert contents(tmp_path) == {"file": b"mine"}


def test_a_huge_batch_gets_a_short_test_bench(tmp_path):
    assert sd.export_verilog("1-1", tmp_path, hardware=Q8, batch=2**20).samples == 1024
    assert_passes(tmp_path)


@pytest.mark.parametrize("edit", ["{}// mine\n", "// My licence\n{}", "module mine; endmodule\n"])
def test_an_edited_export_is_replaced_only_on_request(edit, cli, tmp_path):
    sd.export_verilog("2-2-1", tmp_path, hardware=Q8)
    top = tmp_path / "sd_2_2_1.v"
    top.write_text(edit.format(top.read_text()))
    before, command = contents(tmp_path), ("export", "chain", *FIXED, "--verilog", tmp_path)
    outcome = cli(*command)
    assert outcome.status == 2 and "edited: sd_2_2_1.v. Add --overwrite" in outcome.err
    assert contents(tmp_path) == before
    assert sorted(cli(*command, "--overwrite", "--json").json["files"]) == sorted(
        map(str, tmp_path.iterdir())
    )
    assert_passes(tmp_path)


@pytest.mark.parametrize("moves", [2, 20])
def test_an_interrupted_switch_leaves_the_earlier_export_whole(moves, tmp_path, monkeypatch):
    sd.export_verilog("2-1", tmp_path, hardware=Q8)
    before, rename, done = contents(tmp_path), Path.rename, itertools.count()

    def interrupted(source, target):
        rename(source, target)
        if next(done) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sd.export_verilog("chain", tmp_path, hardware=Q8)
    assert contents(tmp_path) == before


def test_a_name_is_no_directive_to_a_tool(tmp_path):
    sd.export_verilog(sd.element(lambda x: 2 * x, name="verilator_gain"), tmp_path, hardware=Q8)
    assert_lints(tmp_path)


def test_a_full_disk_names_the_users_file(cli, tmp_path, monkeypatch):
    def full(path, _):
        raise OSError(28, "No space left on device", str(path))

    monkeypatch.setattr(Path, "write_bytes", full)
    said = cli("export", "2-1", "--onnx", tmp_path / "m.onnx").err
    assert said == f"Error: Cannot write {tmp_path / 'm.onnx'}: No space left on device.\n"
