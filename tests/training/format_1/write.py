"""Wrote this folder under the last version of format 1. It says what each file is."""

import json
from pathlib import Path

import numpy as np

import selfdual as sd


@sd.loss
def squared_error(y, target):
    return abs(y - target)


FLAWED = {"numbers": {"fixed": "16.12"}, "imperfections": {"mismatch": 0.2}}
RUNS = {
    "table": {"hardware": FLAWED, "construction": "loaded", "ignore": "size", "seed": 3},
    "pruned": {"hardware": FLAWED, "construction": "loaded", "ignore": "size", "prune": True},
    "adam": {
        "target": "size",
        "ignore": "kind",
        "optimiser": "adam",
        "batch": 8,
        "l2": 0.01,
        "test_share": 0.4,
        "loss": ["squared-error", "absolute-error"],
        "loss_weights": [0.75, 0.25],
    },
    "own": {
        "target": "size",
        "ignore": "kind",
        "loss": squared_error,
        "rate": 0.002,
    },
}
PLAN = """command = "train"
[grid]
network = "2-3-2"
data = "rows.csv"
ignore = "size"
epochs = 2
fixed = ["12.8", "float64"]
"""


def network(name):
    return "2-3-1" if "target" in RUNS[name] else "2-3-2"


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(100, 10, (40, 2)).round(2)
    lines = [f"{a},{b},{a + b:.2f},{'tall' if a > b else 'wide'}" for a, b in x]
    Path("rows.csv").write_text("\n".join(["height,width,size,kind", *lines, ""]))
    answers = {}
    for name, options in RUNS.items():
        training = sd.train(network(name), "rows.csv", epochs=3, out=name, **options)
        circuit = sd.wire(training.network, training.recipe.construction, name == "pruned")
        longer = sd.train(network(name), "rows.csv", epochs=5, **options)
        answers[name] = {
            "outputs": sd.simulate(circuit, "rows.csv", forward_only=True).outputs["y"].tolist(),
            "predictions": sd.predict(circuit, "rows.csv").tolist(),
            "test_rows": training.test_rows.tolist(),
            "weights_after_5_epochs": longer.network.flat_parameters().tolist(),
        }
    Path("answers.json").write_text(json.dumps(answers))
    np.savetxt("savetxt.csv", np.column_stack([x, x.sum(1)]), "%.2f", ",", header="a,b,sum")
    training = sd.train("2-1", "savetxt.csv", epochs=3, out="savetxt")
    Path("savetxt.json").write_text(json.dumps(training.predict("savetxt.csv").tolist()))
    Path("plan.toml").write_text(PLAN)
    sd.sweep("plan.toml", out="swept")
    numbers = {"signals": "8.4", "gradients": "12.10", "weights": "12.9", "rounding": "stochastic"}
    chip = {"numbers": numbers, "imperfections": {"mismatch": 0.1, "cut_share": 0.05}}
    sd.train("2-3-2", "rows.csv", ignore="size", hardware=chip, epochs=3, seed=1, out="stochastic")
    outputs = sd.simulate("stochastic", "rows.csv", forward_only=True).outputs["y"]
    Path("stochastic.json").write_text(json.dumps(outputs.tolist()))
