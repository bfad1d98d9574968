"""The training explorer. Its page runs `descent.js` and `training.js`, the twins of this file."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from kinkbook import Dataset, Initialization, Network, Outcome, six_points
from kinkbook.plots import colors
from kinkbook.theory.certificates import is_certified
from kinkbook.theory.quantities import regression_lines, step_size_bound
from kinkbook.training.compiled import train_many
from kinkbook.widgets._explorer import Explorer, Slider, asset
from kinkbook.widgets._picture import Axis, Panel, Picture

STEPS = [0, *sorted({int(float(f"{k:.2g}")) for k in np.geomspace(1, 10_000, 81)})]
GHOSTS = [*STEPS[:6], *STEPS[6::6]]  # The steps whose graphs stay in the picture, faintly.
WIDTHS = [8, 16, 32, 64, 128, 256]
SEEDS = range(12)
INITIALIZATIONS = {"He": Initialization(), "swapped": Initialization(p=1, q=0)}
SHARE_OF_BOUND = 0.5  # h / h*. At 1, the fastest part of the error would be gone in one step.
REACH = 3.5

VERDICTS = {
    Outcome.CERTIFIED: (
        "Stuck for ever",
        "A certificate proves that no kink will ever reach the data.",
        colors.STUCK,
    ),
    Outcome.CROSSED: (
        "A kink gets out",
        "It reaches the data at step {step}. The loss ends at {loss}.",
        colors.CROSSED,
    ),
    Outcome.UNDECIDED: (
        "Undecided",
        "No kink gets out in {step} steps, but one might later.",
        colors.THEORY,
    ),
    Outcome.DIVERGED: ("Diverges", "The weights overflow after step {step}.", colors.THEORY),
}


@dataclass(frozen=True)
class Run:
    """The networks at `STEPS`, or at as many as are finite, and the step of the outcome."""

    networks: list[Network]
    step_size: float
    outcome: Outcome
    step: int


def record(start: Network, data: Dataset, progress: Callable[[float], None]) -> Run:
    h = SHARE_OF_BOUND * step_size_bound(start, data)
    progress(0.1)  # Training is quick, but its first use compiles it.
    (run,) = train_many([start], data, h, STEPS[-1], record=STEPS, workers=1)
    progress(0.7)
    networks = [run.network(i) for i, step in enumerate(run.steps) if step in STEPS]
    outcome, step = run.outcome, run.crossing_step or int(run.steps[-1])
    if outcome is Outcome.UNDECIDED and is_certified(networks[-1], data, h):
        outcome = Outcome.CERTIFIED
    return Run(networks, h, outcome, step)


def draw_run(run: Run, data: Dataset, step: int) -> Picture:
    now = min(STEPS.index(step), len(run.networks) - 1)
    steps = STEPS[: len(run.networks)]
    time = Axis("step", 0.6, 1.15 * STEPS[-1], [1, 100, 10_000], log=True)
    positions = np.transpose([net.kinks for net in run.networks])
    positions[~(np.abs(positions) <= REACH)] = np.nan

    kinks = Panel(
        "The kinks",
        time,
        Axis("x", -1.6, 1.6, [-1, 0, 1]),
        alt="The position of every kink against the step, with the gap shaded.",
    )
    kinks.gap(*data.gap, vertical=True)
    kinks.line(steps, positions, colors.KINKS, width=1, opacity=0.7, name="paths")

    loss = Panel(
        "The loss", time, Axis("loss", -0.1, 3, [0, 1, 2, 3]), alt="The loss at each step."
    )
    lines = regression_lines(data).reshape(2, 2)
    slopes, intercepts = lines[:, (data.x < 0).astype(int)]
    floor = data.weights @ (data.y - slopes * data.x - intercepts) ** 2 / 2
    losses = [net.loss(data) for net in run.networks]
    loss.line(steps, losses, colors.NETWORK, name="loss")
    loss.guide([time.low, time.high], floor, label="best two lines", name="floor")
    for panel in (kinks, loss):
        span = [panel.y.low, panel.y.high]
        panel.line(steps[now], span, colors.DATA, width=1, opacity=0.5, name="now")
    loss.dots(steps[now], losses[now], colors.NETWORK, name="dot")

    verdict, detail, color = VERDICTS[run.outcome]
    detail = detail.format(step=f"{run.step:,}", loss=f"{losses[-1]:.2f}")
    return Picture([_draw_fit(run, data, now), kinks, loss], verdict, detail, color)


def _draw_fit(run: Run, data: Dataset, now: int) -> Panel:
    fit = Panel(
        "The fit",
        Axis("x", -REACH, REACH, range(-3, 4)),
        Axis("y", -REACH, REACH, [-2, 0, 2]),
        alt="Six data points around a shaded gap, and the graph of the network with its kinks.",
    )
    net = run.networks[now]
    x, y = _graph(net)
    earlier = [_graph(run.networks[i]) for i in range(now) if STEPS[i] in GHOSTS]
    ghosts = np.hstack([np.empty((2, 0)), *(np.c_[graph, [np.nan] * 2] for graph in earlier)])
    fit.gap(*data.gap, label="gap")
    fit.line(ghosts[0], ghosts[1], colors.NETWORK, width=1.2, opacity=0.22, name="ghosts")
    errors = np.c_[data.y, net(data.x)]
    fit.line(data.x[:, None], errors, colors.NEUTRAL, width=1, name="errors")
    fit.line(x, y, colors.NETWORK, width=3, label="network", name="network")
    fit.dots(x[1:-1], y[1:-1], colors.KINKS, size=7, label="kinks", name="kinks")
    fit.dots(data.x, data.y, colors.DATA, size=11, label="data", name="data")
    return fit


def _graph(net: Network) -> np.ndarray:
    x = np.r_[-REACH, np.sort(net.kinks[np.abs(net.kinks) <= REACH]), REACH]
    return np.stack([x, net(x)])


class Training(Explorer):
    """The page trains for itself, from the same random numbers as the kernel."""

    def __init__(self) -> None:
        sliders = [
            Slider("step", "step", STEPS, STEPS[-1], playable=True),
            Slider("width", "width n", WIDTHS, 128),
            Slider("shift", "lift Δ", [-1, -0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5, 1], 0),
            Slider("alpha", "leak α", [-0.5, -0.2, 0, 0.2, 0.5], 0),
            Slider("initialization", "start", list(INITIALIZATIONS), "He"),
            Slider("seed", "seed", SEEDS, 1),
        ]
        super().__init__("Train a network on six points", sliders, self._draw)
        self._run = lru_cache(maxsize=32)(self._train)

    def _train(self, width: int, shift: float, alpha: float, initialization: str, seed: int) -> Run:
        start = INITIALIZATIONS[initialization].draw(width, seed, alpha)
        return record(start, six_points(shift), self.on_progress)

    def _draw(self, step: int, **settings: Any) -> Picture:
        with np.errstate(over="ignore", invalid="ignore"):
            return draw_run(self._run(**settings), six_points(settings["shift"]), step)

    def page_script(self) -> tuple[str, dict[str, Any]]:
        # A narrower network uses the first numbers of the same stream.
        normals = [np.random.default_rng(seed).standard_normal(2 * WIDTHS[-1]) for seed in SEEDS]
        return asset("descent.js") + asset("training.js"), {
            "normals": base64.b64encode(np.array(normals, dtype="<f8").tobytes()).decode(),
            "normalsPerSeed": 2 * WIDTHS[-1],
            "deviations": {
                name: {width: start.deviations(width) for width in WIDTHS}
                for name, start in INITIALIZATIONS.items()
            },
            "points": np.c_[six_points().x, six_points().y].tolist(),
            "steps": STEPS,
            "ghosts": GHOSTS,
            "shareOfBound": SHARE_OF_BOUND,
            "verdicts": VERDICTS,
        }


def training() -> Explorer:
    """Gradient descent on the six points, with half the step size h*."""
    return Training()
