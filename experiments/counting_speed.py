"""`compare` as a whole process on large models, and how its time follows the synapses."""

import operator
import subprocess
import tempfile
import timeit
from importlib.metadata import version
from pathlib import Path

import selfdual as sd
from experiments.pages import REPORTS, figure_with, machine, span, write_timing
from experiments.processes import process
from experiments.published import MODELS, fetch, sample_shape
from experiments.tiny_models import TINY
from selfdual.views.tables import Table

WIDE, RESNET_8 = "784-1024-1024-10", "MLPerf Tiny ResNet-8"
TARGETS = {  # seconds and megabytes
    RESNET_8: (3, 500),
    WIDE: (2, 300),
    "microsoft/resnet-50": (15, 2000),
    "google-bert/bert-base-uncased": (30, 4000),
}
PEER = "import onnx_tool, sys; onnx_tool.model_profile(sys.argv[1])"
DILATIONS = (56, 20, 12, 1)  # the wider a kernel is spread, the more of it falls in the padding


def best(arguments, folder):
    return min(process(arguments, folder) for _ in range(2))[:2]


def whole_processes(folder):
    make, shape = TINY[RESNET_8]
    sd.export_onnx(sd.compile(make(), shape), tiny := Path(folder, "resnet8.onnx"))
    sources = {RESNET_8: tiny, WIDE: WIDE} | {name: fetch(name) for name in MODELS}
    for name, source in sources.items():
        is_open = name in MODELS and MODELS[name][0] == "onnx"
        sizes = ["--input-shape", ",".join(map(str, sample_shape(name)))] if is_open else []
        ours = best(["-m", "selfdual", "compare", str(source), *sizes], folder)
        fixed = name in MODELS and not is_open
        target = "{} s, {:,} MB".format(*TARGETS[name]) if name in TARGETS else None
        yield name, *ours, target, peer_seconds(source, folder) if fixed else None


def peer_seconds(path, folder):
    try:
        return best(["-c", PEER, str(path)], folder)[0]
    except subprocess.CalledProcessError:
        return "fails"


def dilated(dilation):
    """Eight convolutions, whose signals and weights do not depend on the dilation."""
    layers = [sd.Conv2d(64, 64, 7, padding="same", dilation=dilation) for _ in range(8)]

    def count():
        return sd.compare(sd.compile(sd.Sequential(*layers), (64, 56, 56)))

    synapses = count()["self-dual"].elements_by_kind["synapse"]
    return dilation, synapses, round(min(timeit.repeat(count, number=1, repeat=5)), 2)


def main(folder=REPORTS):
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(whole_processes(scratch))
    scaling = [dilated(each) for each in DILATIONS]

    figure, (models, growth) = figure_with(2, width=11, width_ratios=(3, 2))
    models.barh([row[0] for row in rows], [row[1] for row in rows], color="#0072B2")
    models.set(xlabel="seconds, whole process", ylim=(len(rows) - 0.5, -0.5))
    growth.semilogx(*list(zip(*scaling, strict=True))[1:], "o-", color="#0072B2")
    growth.set(xlabel="synapses, at the same signals and weights", ylabel="seconds")
    growth.set_ylim(0, 2 * max(row[2] for row in scaling))
    found = {row[0]: row[1:3] for row in rows}
    missed = [
        name
        for name, most in TARGETS.items()
        if any(map(operator.gt, found[name], most, strict=True))
    ]
    ratios = [row[4] / row[1] for row in rows if isinstance(row[4], float)]
    (_, fewest, first), (_, most, last) = scaling[0], scaling[-1]
    table = Table(("compare", "seconds", "peak MB", "target", "onnx-tool, seconds"), rows)
    write_timing(
        folder,
        "counting_speed",
        "How long does it take to count a large model?",
        "ResNet-50 takes {} s in {:,} MB, and BERT {} s in {:,} MB. ".format(
            *found["microsoft/resnet-50"], *found["google-bert/bert-base-uncased"]
        )
        + (f"The target is missed for {', '.join(missed)}. " if missed else "Every target is met. ")
        + f"{most / fewest:.0f} times the synapses, at the same signals and weights, take "
        f"{last / first:.2f} times as long.",
        figure,
        table,
        table,
        "Each is the better of two runs of a whole process, for three constructions, on "
        f"{machine()}. "
        "[The models](published_models.md) are read from ONNX files. We know of no other tool that "
        "counts the hardware that trains. "
        f"onnx-tool {version('onnx-tool')} counts only a forward pass's "
        f"operations, and `compare` runs at {span(ratios)} times its speed.",
        Table(("dilation", "synapses", "seconds"), scaling),
        "That is `sd.compile` and `sd.compare` of eight 7×7 convolutions of 64 channels on a 56×56 "
        "image, the best of five runs. The dilation decides how many taps fall in the padding.",
    )


if __name__ == "__main__":
    main()
