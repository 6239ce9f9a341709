"""Tiny transformers in plain PyTorch, judged by its own outputs and autograd."""

import numpy as np
import pytest

import selfdual as sd

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn, functional = torch.nn, torch.nn.functional

IDS = torch.tensor([[3, 1, 4, 0], [6, 5, 2, 2], [2, 6, 0, 0]])
MASK = (IDS != 0).long()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out, self.norm = nn.Linear(4, 12), nn.Linear(4, 4), nn.LayerNorm(4)

    def forward(self, x, shown):
        q, k, v = self.qkv(x).view(len(x), -1, 3, 2, 2).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, shown, scale=0.5)
        return self.norm(x + functional.gelu(self.out(mixed.transpose(1, 2).flatten(2))))


class Bert(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(7, 4), nn.Embedding(9, 4)
        self.layer = nn.ModuleList([Block(), Block()])

    def forward(self, input_ids, unused=None, attention_mask=None):
        x = self.words(input_ids) + self.places(torch.arange(4))
        for block in self.layer:
            x = block(x, attention_mask[:, None, None].expand(-1, 2, 4, 4).bool())
        return {"states": x, "pooled": x[:, 0].tanh()}


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(7, 4), nn.Parameter(torch.randn(9, 4))
        self.block, self.head = Block(), nn.Linear(4, 7, bias=False)
        self.head.weight = self.words.weight

    def forward(self, ids):
        shown = torch.ones(4, 4, dtype=torch.bool).tril() & (ids != 0)[:, None, None]
        return self.head(self.block(self.words(ids) + self.places[:4], shown))


def made(kind):
    torch.manual_seed(0)
    return kind().double().eval()


def assert_same_gradients(run, module, but):
    found = {name: each for name, each in run.gradients.items() if name not in run.inputs}
    assert found.keys() == dict(module.named_parameters()).keys() - but
    for name, gradient in found.items():
        np.testing.assert_allclose(gradient, module.get_parameter(name).grad, 1e-5, 1e-9)


def scattered(rows):
    """A table's gradient, from those of the rows that were looked up."""
    table = np.zeros((7, 4))
    np.add.at(table, IDS.numpy(), rows)
    return table


def test_an_encoder_with_a_padding_mask():
    module, inputs = made(Bert), {"attention_mask": MASK, "input_ids": IDS}
    network = sd.load(module, example=inputs)
    assert network.inputs == {"input_ids.rows": (4, 4), "attention_mask.mask": (4,)}
    assert "not counted or trained: words.weight, places.weight." in network.notes[0]
    assert {"layer.0.qkv", "layer.1", "layer.1.norm"} <= network.layers.keys()

    expected, run = module(**inputs), sd.simulate(network, inputs)
    sum((each**2).sum() / 2 for each in expected.values()).backward()
    for name, each in expected.items():
        np.testing.assert_allclose(run.outputs[name], each.detach(), 1e-6, 1e-9)
    assert_same_gradients(run, module, but={"words.weight", "places.weight"})
    rows = run.gradients["input_ids.rows"]
    np.testing.assert_allclose(scattered(rows), module.words.weight.grad, 1e-5, 1e-9)
    assert sd.check(network, construction="self-dual")


def test_a_decoder_with_a_tied_table():
    module = made(Gpt)
    network = sd.load(module, example=IDS)
    assert network.inputs == {"ids.rows": (4, 4), "ids.mask": (4, 4)}
    assert "now untied: words.weight." in network.notes[1]

    expected, run = module(IDS), sd.simulate(network, IDS)
    (expected**2 / 2).sum().backward()
    np.testing.assert_allclose(run.outputs["y"], expected.detach(), 1e-6, 1e-9)
    module.words.weight.grad -= torch.tensor(scattered(run.gradients["ids.rows"]))
    assert_same_gradients(run, module, but={"places"})


def test_a_module_that_is_too_big_to_run_is_not_compared():
    module = nn.Sequential(nn.Embedding(2, 512), nn.Linear(512, 512))
    network = sd.load(module, example=torch.zeros(1, 256, dtype=torch.int64))
    assert network.structure.graph.size.products == 256 * 512 * 512
    assert "was not compared" in network.notes[0]
