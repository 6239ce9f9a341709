"""PyTorch modules, loaded directly and judged by PyTorch's own autograd."""

import numpy as np
import pytest

import selfdual as sd

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn = torch.nn


def assert_matches(module, network, x):
    x = x.requires_grad_()
    y = module.eval()(x)
    (y**2 / 2).sum().backward()
    run = sd.simulate(network, x.detach().numpy())
    np.testing.assert_allclose(run.outputs["y"], y.detach(), 1e-9, 1e-12)
    trained = {name: each for name, each in module.named_parameters() if each.requires_grad}
    assert run.gradients.keys() == {"x", *trained}
    for name, tensor in (trained | {"x": x}).items():
        np.testing.assert_allclose(run.gradients[name], tensor.grad, 1e-9, 1e-12)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(
            nn.Conv2d(1, 2, 3, padding=1, bias=False), nn.BatchNorm2d(2), nn.LeakyReLU(0.1)
        )
        self.cell, self.norm = nn.GRUCell(2, 3), nn.LayerNorm(3)
        self.head, self.drop = nn.Linear(3, 3), nn.Dropout()
        self.tied = nn.Linear(3, 3)
        self.tied.weight = self.head.weight
        self.head.bias.requires_grad = False
        self.block[1].running_mean.normal_()

    def forward(self, x):
        pooled = nn.functional.avg_pool2d(self.block(x) + x, (2, 3), 2, ceil_mode=True)
        steps = pooled.view(x.size(0), -1, 2)
        states = [self.cell(steps[:, 0])]
        for t in range(1, steps.shape[1]):
            states.append(self.cell(steps[:, t], states[-1]))
        h = self.norm(torch.stack(states, 1))
        h = nn.functional.scaled_dot_product_attention(*[h[:, None]] * 3, scale=0.25)[:, 0]
        return self.tied(self.drop(self.head(h.mean(1)).tanh())).log_softmax(1)


def test_compile_points_a_pytorch_module_to_load():
    with pytest.raises(sd.InputError, match=r"sd\.load"):
        sd.compile(torch.nn.Linear(2, 2), x=2)


def test_a_module_keeps_its_names_its_batch_norm_and_what_is_frozen():
    torch.manual_seed(0)
    module, x = Net().double(), torch.randn(3, 1, 2, 4, dtype=torch.float64)
    network = sd.load(module, example=x)
    assert module.training  # the user's module is left as it was
    assert network.inputs == {"x": (1, 2, 4)}
    assert {"head.bias", "block.1.running_mean"} <= network.frozen
    assert {"block.0", "block.1", "head"} <= network.layers.keys()
    assert "block.1.weight" in network.notes[-1]
    assert_matches(module, network, x)


def test_an_example_whose_first_axis_is_no_batch_is_kept_whole():
    assert sd.load(nn.Softmax(0), example=torch.zeros(3, 2)).inputs == {"x": (3, 2)}


def test_a_file_with_a_torch_module(tmp_path, cli):
    file = tmp_path / "net.py"
    file.write_text("import torch\nnet = torch.nn.Linear(4, 3)\n")
    assert "--input-shape" in cli("compare", f"{file}:net").err
    assert (
        "cannot run and export Linear on (1, 5)"
        in cli("compare", f"{file}:net", "--input-shape", 5).err
    )
    first, second = (cli("simulate", f"{file}:net", "--input-shape", 4, "--json") for _ in range(2))
    assert first.json["gradients"].keys() == {"x", "weight", "bias"}
    assert first.json == second.json  # the seed decides the weights


class Gated(nn.Linear):
    def forward(self, x):
        h = super().forward(x)
        return h * self.gate(h)


def test_detach_stops_the_gradient_and_a_backward_rule_that_is_lost_is_refused():
    module, x = Gated(3, 2).double(), torch.randn(2, 3, dtype=torch.float64)
    module.gate = lambda h: h + ((4 * h).round() / 4 - h).detach()
    assert_matches(module, sd.load(module, example=x), x)
    module.gate = torch.no_grad()(torch.tanh)
    with pytest.raises(sd.InputError, match="its gradient in PyTorch is not that of"):
        sd.load(module, example=x)


@pytest.mark.parametrize("name", ["t", "mean", "x", "y"])
def test_a_buffer_may_be_named_like_a_node(name):
    class Named(nn.Linear):
        def forward(self, x):
            return x @ self.weight.t() + getattr(self, name) - x.mean(1, keepdim=True)

    module, x = Named(3, 3, bias=False).double(), torch.randn(3, 3, dtype=torch.float64)
    module.register_buffer(name, torch.randn(3, dtype=torch.float64))
    np.testing.assert_allclose(sd.predict(sd.load(module, example=x), x), module(x).detach(), 1e-9)


def test_an_import_that_gives_other_outputs_than_its_module_is_refused():
    class Fickle(nn.Linear):
        def forward(self, x):
            return super().forward(x) + torch.onnx.is_in_onnx_export()

    with pytest.raises(sd.InputError, match="does not give the module's own outputs"):
        sd.load(Fickle(2, 2), input_shape=2)


def test_tensors_that_require_gradients_are_samples_too():
    x = torch.randn(3, 2, requires_grad=True)
    expected = sd.predict("2-2", x.detach().numpy())
    for given in (x, list(x), {"x": x}):
        np.testing.assert_array_equal(sd.predict("2-2", given), expected)
    assert sd.train("2-2", (x, 2 * x), epochs=1).samples == 2


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize(
    ("name", "shape"), [("BatchNorm1d", (2,)), ("BatchNorm1d", (2, 3)), ("BatchNorm2d", (2, 3, 2))]
)
def test_batch_norm_goes_by_pytorchs_names(name, shape, affine):
    options = {"num_features": 2, "eps": 0.1, "momentum": 1.0, "affine": affine}
    ours, theirs = getattr(sd, name)(**options), getattr(nn, name)(**options).double()
    data = torch.tensor(np.random.default_rng(0).normal(3, 2, (8, *shape)))
    sd.calibrate(ours, data)
    channels = data.swapaxes(0, 1).reshape(2, -1)
    theirs.running_mean, theirs.running_var = channels.mean(1), channels.var(1, correction=0)
    assert_matches(theirs, sd.compile(ours, shape), data[:1].clone())
