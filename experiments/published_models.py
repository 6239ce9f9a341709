"""The three constructions on published models."""

import selfdual as sd
from experiments.pages import COLOURS, REPORTS, figure_with, span, write_page
from experiments.published import IMAGE, MODELS, fetch, pretrained, sample_shape
from experiments.tiny_models import TINY
from selfdual.views.tables import Table
from selfdual.wiring.constructions import PLAIN

LINKS_OF_A_PRODUCT = 3  # two factors in, and one term out
SHARES = {"synapses": "#0072B2", "multipliers": "#E69F00", "all else": "#444444"}


def encoder(blocks, tokens, width):
    """The multiply-adds of transformer blocks, whose hidden layer is four times as wide."""
    return blocks * tokens * (12 * width**2 + 2 * tokens * width)


ON_PAPER = {
    # Only the class token is read at the end, so the others' last step is their keys and values.
    "google/vit-base-patch16-224": 196 * 768**2
    + encoder(11, 197, 768)
    + (2 * 197 + 10) * 768**2
    + 2 * 197 * 768
    + 768 * 1000,
    "google-bert/bert-base-uncased": encoder(12, 128, 768) + 768**2,
    "distilbert/distilgpt2": encoder(6, 128, 768) + 128 * 768 * 50257,
    "Xenova/all-MiniLM-L6-v2": encoder(6, 128, 384),
}


def by_pytorch(name):
    """Each convolution and dense layer run on ones, so that every product adds 1 and padding 0."""
    import torch

    module, example = pretrained(name)
    counts = []

    def count(layer, inputs, _):
        ones = {"weight": torch.ones_like(layer.weight), "bias": None}
        plain = torch.nn.functional.linear if layer.weight.ndim == 2 else layer._conv_forward
        counts.append(plain(torch.ones_like(inputs[0]), **ones).double().sum().item())

    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.register_forward_hook(count)
    with torch.no_grad():
        module(**example)
    return round(sum(counts))


def networks():
    """Each with its multiply-adds as counted another way, if they are."""
    for name, (make, shape) in TINY.items():
        yield name, sd.compile(make(), shape), None
    for name in MODELS:
        other = ON_PAPER.get(name) or by_pytorch(name)
        yield name, sd.load(fetch(name), input_shape=sample_shape(name)), other


def measure(name, network, other):
    costs = sd.compare(network).constructions
    links, own = [cost.links for cost in costs.values()], costs["self-dual"]
    products = network.structure.graph.size.products
    if other not in (None, products):
        raise SystemExit(f"{name} has {products:,} multiply-adds, and {other:,} by another count.")
    shares = [
        LINKS_OF_A_PRODUCT * own.elements_by_kind.get(kind, 0) / own.links
        for kind in ("synapse", "multiplier")
    ]
    return {
        "model": name,
        "multiply-adds": products,
        **dict(zip(PLAIN, links, strict=True)),
        **{f"{each} ÷ self-dual": costs[each].links / own.links for each in PLAIN[1:]},
        **dict(zip(SHARES, [*shares, 1 - sum(shares)], strict=True)),
        "parameters' links": own.parameter_link_share,
        **{f"{each}: round trip": costs[each].round_trip_ticks for each in PLAIN},
        **{f"{each}: interval": costs[each].least_interval for each in PLAIN},
    }


def table(rows, *columns):
    return Table(("model", *columns), [[row[key] for key in ("model", *columns)] for row in rows])


def plot(rows):
    figure, (ratios, shares) = figure_with(2, width=11, height=4.2, sharey=True)
    names, left = [row["model"] for row in rows], [0] * len(rows)
    for name, limit in (("loaded", 10 / 3), ("unified", 4)):
        own = [row[f"{name} ÷ self-dual"] for row in rows]
        ratios.axvline(limit, color=COLOURS[name], ls="--", lw=1)
        ratios.plot(own, names, "o", color=COLOURS[name], label=name)
    ratios.set(xlabel="links ÷ self-dual's (dashed: 10/3 and 4)", xlim=(3.2, 4.1))
    ratios.invert_yaxis()
    for part, colour in SHARES.items():
        own = [100 * row[part] for row in rows]
        shares.barh(names, own, left=left, color=colour, label=part)
        left = [a + b for a, b in zip(left, own, strict=True)]
    shares.set(xlabel="% of self-dual links", xlim=(0, 100))
    for panel in (ratios, shares):
        panel.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def main(folder=REPORTS):
    rows = [measure(*each) for each in networks()]
    attending = [row for row in rows if row["model"] in ON_PAPER]
    loaded, unified = ([row[f"{name} ÷ self-dual"] for row in rows] for name in PLAIN[1:])
    holds = max(abs(x / y - 1) for own, y in ((loaded, 10 / 3), (unified, 4)) for x in own) < 0.05
    write_page(
        folder,
        "published_models",
        "Does 1 : 3.3 : 4 hold on published models, and where do the links go?",
        f"It {'holds' if holds else 'does not hold'}, over {len(rows)} models with convolutions, "
        f"attention and normalisation: loaded has {span(loaded)} times self-dual's links, and "
        f"unified {span(unified)} times. Synapses take "
        f"{span([row['synapses'] for row in rows], '.1%')} of the links. In the transformers, "
        f"multipliers take {span([row['multipliers'] for row in attending], '.1%')}, and softmax, "
        "activations, sums and the boundary together "
        f"{span([row['all else'] for row in attending], '.1%')}.",
        plot(rows),
        table(rows, *list(rows[0])[1:]),
        table(rows, "multiply-adds", *PLAIN, "loaded ÷ self-dual", "unified ÷ self-dual"),
        "## Where the links go",
        table(rows, *SHARES, "parameters' links"),
        "These are shares of the self-dual circuit's links. A synapse or a multiplier has three. "
        "Attention's scores and weighted sums are multipliers, which every construction wires "
        "like synapses, so attention cannot move the ratios. Sharing a weight saves nothing here, "
        "since each synapse that reads it has a link of its own; those links are the last column.",
        "## Ticks",
        table(rows, *(f"{name}: {x}" for x in ("round trip", "interval") for name in PLAIN)),
        "The interval is the least safe one between samples.",
        "## Method",
        f"The named models come from Hugging Face, through `torch.onnx.export`, for one image of "
        f"{IMAGE[1]}×{IMAGE[2]} or 128 tokens; MiniLM is its publisher's ONNX file. That exporter "
        "folds batch normalisation into the convolutions, so only the transformers' layer "
        "normalisation is counted. Embedding tables lie outside the circuit. The MLPerf Tiny "
        "networks are rebuilt from their layer sizes in `experiments/tiny_models.py`. The script "
        "stops unless each named model's multiply-adds equal a count made another way: by running "
        "PyTorch's layers on ones for the ResNets, and by formula for the transformers. They are "
        "below the usual figures where those include padding, or results that nothing reads.",
    )


if __name__ == "__main__":
    main()
