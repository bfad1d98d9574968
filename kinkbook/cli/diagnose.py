"""`kinkbook diagnose`: the report on a file. pandas and matplotlib load only when needed."""

import argparse
import io
import json
import sys
import textwrap
import warnings
from pathlib import Path

from kinkbook.diagnosis.report import summary
from kinkbook.diagnosis.result import WIDTH, Diagnosis, diagnose

_FORMATS = (".png", ".svg", ".pdf")


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "diagnose",
        help="say whether training would get stuck on your data",
        description="Estimate the probability that no kink of a two-layer (Leaky)ReLU network "
        "ever reaches your data, what that would cost in loss, and what to change.",
    )
    parser.set_defaults(run=_diagnose)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="comma, semicolon or tab file with a header")
    add("--x", metavar="COLUMN", help="the inputs (default: x, or the first of two columns)")
    add("--y", metavar="COLUMN", help="the labels (default: y, or the second of two columns)")
    add("--width", type=int, default=WIDTH, metavar="N", help=f"neurons (default: {WIDTH})")
    add("--alpha", type=float, default=0.0, metavar="A", help="slope left of 0 (default: 0)")
    add("--standardize", action="store_true", help="first give x and y mean 0 and variance 1")
    add("--seed", type=int, default=0, metavar="S", help="seed of the networks (default: 0)")
    add("--json", action="store_true", help="print JSON instead of the report")
    add("--plot", type=Path, metavar="FILE", help="also draw the data and lines: PNG, SVG or PDF")


def _diagnose(options: argparse.Namespace) -> None:
    from kinkbook.diagnosis.reader import read_columns

    if options.plot:
        _check_plot(options.plot, options.file)
    x, y, names = read_columns(options.file, options.x, options.y)
    settings = {name: getattr(options, name) for name in ("width", "alpha", "standardize", "seed")}
    result = diagnose(x, y, **settings)
    if options.json:
        output = json.dumps({"columns": names} | result.to_dict(), indent=2, allow_nan=False)
    else:
        output = f"x is the column {names[0]!r}, and y is {names[1]!r}.\n\n{result}"
    encoding = sys.stdout.encoding or "utf-8"
    print(output.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    if options.plot:
        _plot(result, names, options.plot)


def _check_plot(plot: Path, source: Path) -> None:
    if plot.exists() and plot.samefile(source):
        raise ValueError(f"--plot {plot} would overwrite the input file")
    if plot.suffix.lower() not in _FORMATS:
        raise ValueError(f"--plot {plot} must end in one of {', '.join(_FORMATS)}")
    if not plot.parent.is_dir():
        raise ValueError(f"--plot {plot}: the folder {plot.parent} does not exist")


def _plot(result: Diagnosis, names: tuple[str, str], path: Path) -> None:
    from kinkbook.plots.diagnosis import draw_diagnosis
    from kinkbook.plots.figures import DPI, figure

    fig, ax = figure(height=4.6)
    draw_diagnosis(ax, result, names)
    ax.set_title(textwrap.fill(summary(result), 80), fontsize=10.5)
    fig.legend(loc="outside lower center", ncols=4, fontsize=9, frameon=False)
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        fig.savefig(image, format=path.suffix[1:].lower(), dpi=DPI)
    path.write_bytes(image.getvalue())
