"""An outside witness: PyTorch, in float64, must take the same steps as our trainers."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import kinkbook
from kinkbook import Adam, Momentum
from kinkbook.model.starts import draw_layers, draw_network
from kinkbook.training.compiled import train_many
from kinkbook.training.multilayer import train_multilayer
from kinkbook.training.rules import cosine_schedule

if os.environ.get("KINKBOOK_REQUIRE_EXTRAS") == "1":
    import torch
else:
    torch = pytest.importorskip("torch", reason="PyTorch is not installed (the extra 'torch')")
nn = torch.nn
torch.set_num_threads(1)

PAGE = Path(__file__).parents[1] / "chapters" / "reference" / "pytorch.md"
DATA = kinkbook.six_points(0.5)
X, Y = torch.tensor(DATA.x)[:, None], torch.tensor(DATA.y)[:, None]
STEPS, LR = 200, 0.002
# The page's table: PyTorch's optimiser on MSELoss, and our step size and rule.
RULES = {
    "gd": (lambda p: torch.optim.SGD(p, LR), 2 * LR, None),
    "momentum": (lambda p: torch.optim.SGD(p, LR, momentum=0.9), 2 * LR, Momentum()),
    "adam": (lambda p: torch.optim.Adam(p, LR), LR, Adam(epsilon=1e-8 / 2)),
}


def load(vector, *layers):
    model = nn.Sequential(*layers).double()
    nn.utils.vector_to_parameters(torch.tensor(vector), model.parameters())
    return model


def flat(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().numpy()


def two_layers(net, activation):
    vector = np.r_[net.a, net.b, net.w, net.c]
    return load(vector, nn.Linear(1, net.width), activation, nn.Linear(net.width, 1))


def follow(model, optimizer, steps, x=X, y=Y):
    """The weights after 0, 1, … steps on MSELoss."""
    path = [flat(model)]
    for _ in range(steps):
        optimizer.zero_grad()
        nn.MSELoss()(model(x), y).backward()
        optimizer.step()
        path.append(flat(model))
    return np.array(path)


def distance(run, path):
    return np.abs(np.column_stack([run.a, run.b, run.w, run.c]) - path).max()


@pytest.mark.parametrize("scheme", ["he", "pytorch"])
@pytest.mark.parametrize(
    ("activation", "alpha", "sharpness"),
    [(nn.ReLU(), 0, None), (nn.LeakyReLU(0.2), 0.2, None), (nn.Softplus(4, 100), 0, 4)],
    ids=["relu", "leaky", "softplus"],
)
@pytest.mark.parametrize("name", RULES)
def test_two_layer_trainers_follow_torch(name, activation, alpha, sharpness, scheme):
    optimizer, h, rule = RULES[name]
    net = draw_network(scheme, 19, 0, alpha)
    model = two_layers(net, activation)
    path = follow(model, optimizer(model.parameters()), STEPS)
    right, halved = train_many(
        [net, net], DATA, [h, h / 2], STEPS, record=range(STEPS), rule=rule, sharpness=sharpness
    )
    assert distance(right, path) < 1e-10 and distance(halved, path) > 1e-3
    if sharpness is None:
        assert distance(kinkbook.train(net, DATA, h, STEPS, rule=rule), path) < 1e-10


@pytest.mark.parametrize("decay_biases", [True, False])
@pytest.mark.parametrize("name", RULES)
def test_multilayer_trainer_follows_torch(name, decay_biases):
    rng = np.random.default_rng(0)
    net = draw_layers("pytorch", (2, 8, 2, 8, 3), rng, linear=[1])
    x, y, mask = rng.normal(size=(20, 2)), rng.normal(size=(20, 3)), rng.random((20, 3)) < 0.7
    layers = [nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 2), nn.Linear(2, 8), nn.ReLU()]
    model = load(net.parameters, *layers, nn.Linear(8, 3))
    optimizer = RULES[name][0](
        {"params": [p], "weight_decay": 0.01 * (decay_biases or p.ndim == 2)}
        for p in model.parameters()
    )
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        optimizer.zero_grad()
        errors = (model(torch.tensor(x)) - torch.tensor(y))[torch.tensor(mask)]
        (errors.square().sum() / (2 * len(x))).backward()
        optimizer.step()
        scheduler.step()
    options = {"mask": mask, "weight_decay": 0.01, "decay_biases": decay_biases}
    rule = Adam() if name == "adam" else RULES[name][2]  # This loss has our factor ½.
    run = train_multilayer(
        net, x, y, LR, STEPS, rule=rule, schedule=cosine_schedule(STEPS), **options
    )
    np.testing.assert_allclose(run.network.parameters, flat(model), rtol=0, atol=1e-10)


def test_torch_confirms_both_fates():
    data, width, starts = kinkbook.six_points(), 8, {}
    for seed in range(100):
        net = kinkbook.Initialization().draw(width, seed)
        if 0 < (net.a > 0).sum() < width:
            h = kinkbook.step_size_bound(net, data)
            fate = kinkbook.fate(net, data, h, max_steps=1000)
            starts.setdefault(fate.outcome, (net, h, fate.step))
    y = torch.tensor(data.y)[:, None]

    def outside(net, h, steps):
        model = two_layers(net, nn.ReLU())
        path = follow(model, torch.optim.SGD(model.parameters(), h / 2), steps, y=y)
        kinks = path[:, width : 2 * width] / path[:, :width]
        return (np.abs(kinks) >= 1).any(axis=1), model(X).detach().numpy()

    net, h, _ = starts[kinkbook.Outcome.CERTIFIED]
    crossed, values = outside(net, h, 10_000)
    assert not crossed.any()
    assert np.abs(values).max() < 1e-6  # It has converged to the regression lines, y = 0.
    net, h, step = starts[kinkbook.Outcome.CROSSED]
    assert np.flatnonzero(outside(net, h, step)[0]).tolist() == [step]


def test_the_page_runs_and_describes_the_model():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    page = {}
    exec(code, page)
    assert page["fate"].outcome in (kinkbook.Outcome.CERTIFIED, kinkbook.Outcome.CROSSED)
    model, data = page["model"].double(), page["data"]
    x, y = torch.tensor(data.x)[:, None], torch.tensor(data.y)[:, None]
    path = follow(model, torch.optim.SGD(model.parameters(), page["lr"]), 50, x, y)
    assert distance(kinkbook.train(page["net"], data, 2 * page["lr"], 50), path) < 1e-10
