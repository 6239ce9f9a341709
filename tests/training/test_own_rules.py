"""Evaluators in plain Python, and users' own optimisers and regularisers."""

import numpy as np
import pytest

import selfdual as sd

FIXED = {"numbers": {"fixed": "16.12"}}
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 2)) / 3
PLAINLY = {"epochs": 2, "shuffle": False, "test_share": 0, "scale": False, "rate": 2**-5}


@sd.evaluator
def squares(y, target):
    return 0.5 * np.sum((y - target) ** 2), y - target


@sd.evaluator
def margin(y, target):
    right = target.argmax()
    rival = np.where(target > 0, -np.inf, y).argmax()
    gap, gradient = max(0.0, 1 + y[rival] - y[right]), np.zeros_like(y)
    gradient[[rival, right]] = gap, -gap
    return gap**2 / 2, gradient


@sd.optimiser
def rmsprop(gradient, square):
    square = 0.99 * square + 0.01 * gradient**2
    return gradient / (sd.sqrt(square) + 1e-3), square


@sd.optimiser
def sign_descent(gradient):
    return (gradient > 0) - (gradient < 0)


@sd.construction(two_way=True)
def stored_slopes(element):
    if element.kind != "converter":
        element.work_back()
        return
    forward, backward = element.forward("derive"), element.backward("multiply")
    for x in element.wanted:
        element.send_back(x, backward.product(element.gradient, forward.slope(x)))


def learned(**options):
    return sd.train("3-4-2", (X, Y), **PLAINLY | options).network.flat_parameters()


def test_a_researcher_brings_all_three(tmp_path, python):
    iris = pytest.importorskip("sklearn.datasets").load_iris()
    own = {"construction": stored_slopes, "loss": margin, "optimiser": rmsprop}
    training = sd.train("4-8-3", (iris.data, iris.target), **own, out=tmp_path)
    assert training.test_accuracy > 0.9
    answers = sd.predict(sd.load(tmp_path), iris.data)
    assert np.array_equal(answers, training.predict(iris.data))
    elsewhere = (
        f"import selfdual as sd; print(*sd.predict({str(tmp_path)!r}, {iris.data.tolist()}))"
    )
    assert python("-c", elsewhere).out.split() == [*map(str, answers)]
    with pytest.raises(sd.InputError, match="your own loss 'margin'"):
        sd.train(tmp_path, (iris.data, iris.target))
    further = sd.train(tmp_path, (iris.data, iris.target), loss=margin, epochs=1).to_json()
    assert (further["construction"], further["optimiser"]) == ("stored-slopes", "rmsprop")


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize(
    "hardware", [None, FIXED, FIXED | {"imperfections": {"forward_noise": 0.01}}], ids=str
)
def test_plain_python_learns_what_the_formula_does(hardware, batch, engine):
    options = {"hardware": hardware, "batch": batch, "engine": engine, "construction": "loaded"}
    expected = learned(loss="squared-error", **options)
    assert learned(loss=squares, **options) == pytest.approx(expected, abs=1e-12)


def test_an_evaluator_sees_all_outputs(engine):
    class Uncertain(sd.Module):
        def __init__(self):
            self.mean, self.spread = sd.Linear(3, 2), sd.Linear(3, 1)

        def forward(self, x):
            return {"mean": self.mean(x), "spread": self.spread(x)}

    @sd.evaluator
    def gaussian(y, target):
        miss, weight = y["mean"] - target["mean"], np.exp(-y["spread"])
        value = weight * (miss @ miss) / 2 + y["spread"]
        return value, {"mean": weight * miss, "spread": 1 - weight * (miss @ miss) / 2}

    network = sd.load(Uncertain, input_shape=3)
    run = sd.simulate(network, X[0], target={"mean": Y[0]}, loss=gaussian, engine=engine)
    _, expected = gaussian.function({n: y[0] for n, y in run.outputs.items()}, {"mean": Y[0]})
    assert run.gradients["spread.bias"] == pytest.approx(expected["spread"])
    assert sd.check(network, loss=gaussian)
    training = sd.train(network, (X, {"mean": Y}), loss=gaussian, engine=engine, **PLAINLY)
    assert training.scores["train_loss"] < training.start["train_loss"]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda _: sd.simulate("3-2", loss=squares, construction="unified"), "of elements"),
        (lambda _: learned(loss=squares, construction="loaded-embedded"), "of elements"),
        (lambda _: learned(loss=squares, multipliers=2), "cannot be folded"),
        (lambda _: sd.wire_twice("3-2", loss=squares), "twice-dual"),
        (lambda path: sd.export_verilog("3-2", path, loss=squares, hardware=FIXED), "Verilog"),
        (lambda _: learned(loss=[squares, "squared-error"]), "give it alone"),
    ],
)
def test_where_plain_python_cannot_go(call, reason, tmp_path):
    with pytest.raises(sd.InputError, match=reason):
        call(tmp_path)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, target: 1.0, "one number F, and then"),
        (lambda y, target: (1.0, y[:1]), r"shape \(1,\)"),
        (lambda y, target: (1.0, y * np.nan), "not finite"),
        (lambda y, target: y[7], r"IndexError.*test_own_rules.py, line"),
    ],
)
def test_an_evaluators_mistakes_come_out_of_either_engine(function, message, engine):
    with pytest.raises(sd.InputError, match=message):
        sd.simulate("3-2", X, loss=sd.evaluator(function), engine=engine)


def test_a_loss_takes_hand_written_partials():
    doubled = sd.loss(lambda y, target: (y - target) ** 2 / 2, partials=lambda y, t: 2 * (y - t))
    assert learned(loss=doubled, rate=2**-6) == pytest.approx(learned(loss="squared-error"))
    assert not sd.check(doubled)


def test_a_loop_keeps_its_chip_and_gets_fresh_noise(engine):
    def outputs(flaws, count, first):
        hardware = {"imperfections": flaws}
        run = sd.simulate(
            "3-2", X[[0] * count], hardware=hardware, first_sample=first, engine=engine
        )
        return run.outputs["y"]

    both = {"mismatch": 0.1, "forward_noise": 0.1}
    looped = np.vstack([outputs(both, 1, n) for n in range(3)])
    assert looped == pytest.approx(outputs(both, 3, 0))
    assert len(np.unique(looped)) == looped.size
    assert (outputs({"mismatch": 0.1}, 1, 5) == outputs({"mismatch": 0.1}, 1, 0)).all()


def torch_learned(name, **settings):
    torch = pytest.importorskip("torch")
    w = [torch.tensor(each, requires_grad=True) for each in sd.load("3-4-2").parameters.values()]
    optimiser = getattr(torch.optim, name)(w, lr=PLAINLY["rate"], **settings)
    for x, y in [*zip(torch.tensor(X), torch.tensor(Y), strict=True)] * 2:
        optimiser.zero_grad()
        ((w[2] @ torch.tanh(w[0] @ x + w[1]) + w[3] - y) ** 2 / 2).sum().backward()
        optimiser.step()
    return torch.cat([each.ravel() for each in w]).detach().numpy()


def test_the_rules_are_pytorchs(engine):
    decay = sd.regulariser(lambda weight: 0.1 * weight)
    ours = learned(optimiser=rmsprop, regulariser=decay, engine=engine)
    assert ours == pytest.approx(torch_learned("RMSprop", eps=1e-3, weight_decay=0.1), abs=1e-9)
    ours = learned(optimiser="adam", beta2=0.9, engine=engine)
    assert ours == pytest.approx(torch_learned("Adam", betas=(0.9, 0.9)), abs=1e-6)


@sd.regulariser
def anchor(weight, mean):
    return 0.1 * (weight - mean), 0.9 * mean + 0.1 * weight


@sd.optimiser
def warming(gradient, weight, count, started):
    return sd.minimum(count / 8, 1) * gradient + started * weight / 64, count + 1, 1


@pytest.mark.parametrize("optimiser", [rmsprop, sign_descent, warming], ids=lambda x: x.name)
@pytest.mark.parametrize("batch", [1, 4])
def test_both_engines_give_the_same_words(optimiser, batch):
    options = {"optimiser": optimiser, "regulariser": {"layer2": anchor}, "batch": batch}
    first, second = (
        learned(**options, hardware=FIXED, engine=x) for x in ("reference", "compiled")
    )
    assert (first == second).all()
    assert first == pytest.approx(learned(**options), abs=0.02 if optimiser is warming else 0.2)


def test_state_is_resumed_and_another_rule_refused(tmp_path):
    learned(optimiser=rmsprop, regulariser=anchor, epochs=1, out=tmp_path)
    with pytest.raises(sd.InputError, match="another optimiser or regulariser"):
        learned(regulariser={}, out=tmp_path, resume=True)
    whole = learned(optimiser=rmsprop, regulariser=anchor)
    assert (learned(out=tmp_path, resume=True) == whole).all()


@pytest.mark.parametrize("optimiser", [rmsprop, sign_descent], ids=lambda x: x.name)
def test_the_default_rate_suits_them(optimiser):
    assert sd.train("64-32-10", "digits", optimiser=optimiser, batch=8).test_accuracy > 0.94


def test_a_divisor_that_the_chip_would_lose_is_refused():
    def careless(gradient, square):
        square = 0.999 * square + 0.001 * gradient**2
        return gradient / (sd.sqrt(square) + 1e-8), square

    with pytest.raises(sd.InputError, match="to its divisor"):
        learned(optimiser=sd.optimiser(careless), hardware=FIXED)


def test_the_command_line_names_them_in_a_file(cli):
    own = {"construction": "stored_slopes", "loss": "margin", "optimiser": "rmsprop"}
    flags = [f"--{key}={__file__}:{name}" for key, name in own.items()]
    result = cli(
        "train", "4-3", "iris", *flags, f"--regulariser=layer1={__file__}:anchor", "--json"
    )
    assert (result.json["optimiser"], result.json["optimiser_values"]) == ("rmsprop", 30)
    assert cli("check", "--loss", f"{__file__}:margin").status == 0
    assert "is no optimiser" in cli("train", "4-3", "iris", f"--optimiser={__file__}:margin").err


def test_a_sweep_sends_traced_rules_to_its_workers():
    grid = {"network": "4-3", "data": "iris", "epochs": 2}
    grid["optimiser"] = [rmsprop, f"{__file__}:sign_descent"]
    rows = sd.sweep({"command": "train", "grid": grid}, workers=2).to_json()
    alone = (sd.train("4-3", "iris", epochs=2, optimiser=each) for each in (rmsprop, sign_descent))
    assert [row["test_loss"] for row in rows] == [each.test_loss for each in alone]
