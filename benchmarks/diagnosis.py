"""`kinkbook diagnose` on a million rows, as a new process with an empty compiler cache."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, run_python

ROWS = 10**6


def diagnosis() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    u, noise, signs = rng.random(ROWS), rng.standard_normal(ROWS), rng.choice([-1, 1], ROWS)
    tables = {
        "a gap around 0": (signs * (1 + 2 * u), signs * np.cos(2 * np.pi * u) + noise),
        "slow runs that use the whole budget": (20 + 60 * u, 3 + u**2 + noise),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        for name, columns in tables.items():
            np.savetxt(path, np.transpose(columns), "%.17g", ",", header="x,y", comments="")
            arguments = ("-m", "kinkbook", "diagnose", str(path), "--plot", "rows.png")
            usage = run_python(*arguments, compiled=False)
            yield Row(f"Diagnosing and plotting a million rows, {name}", usage.seconds, "s", 15)
            yield Row("Its peak memory", usage.megabytes, "MB", 1000)


BENCHMARKS = (diagnosis,)
