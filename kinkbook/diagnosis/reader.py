"""Two columns of numbers from a delimited text file."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from kinkbook._validate import Array
from kinkbook.diagnosis.result import MAX_ROWS
from kinkbook.model.data import MAX_MAGNITUDE

MAX_BYTES = 200_000_000
MAX_LINES = 2 * MAX_ROWS + 2  # Room for a blank line after each row.

_NUMBER = re.compile(r"\s*[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?\s*")
_GROUPED = re.compile(r"\s*[+-]?[0-9][0-9,.'_\s]*([eE][+-]?[0-9]+)?\s*")
_FIGURES = re.compile(r"\W*\d[\W\d]*([eE]\W?\d+)?")  # Such as −3, 2,5, 5% or $12.
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}


class Columns(NamedTuple):
    x: Array
    y: Array
    names: tuple[str, str]


def read_columns(path: Path, x: str | None = None, y: str | None = None) -> Columns:
    """Read the named columns, or raise a ``ValueError`` that gives the cause and the line."""
    raw = _read(path)
    separator = max("\t;,", key=lambda candidate: _fit(raw, candidate))
    records = _records(raw, separator)
    position, line, header = next(records, (0, 0, []))
    names = _names(header, line)
    chosen = _choose(names, x, y, line)

    # pandas would pad a short row, and it counts records where an editor counts lines.
    positions: list[int] = []
    lines: list[int] = []
    for position, line, cells in records:
        if len(cells) != len(names):
            raise ValueError(
                f"line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has "
                f"{len(names)}. Look for a missing or extra cell, a comma in a number, or a "
                "title row"
            )
        if len(lines) == MAX_ROWS:
            raise ValueError(f"the file has more than {MAX_ROWS:,} rows (the limit)")
        positions.append(position)
        lines.append(line)
    if not lines:
        raise ValueError("the file has a header but no rows")

    table = pd.read_csv(
        _text(raw),
        sep=separator,
        names=range(len(names)),
        usecols=chosen,
        index_col=False,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    xs, ys = (_numbers(table[k].to_numpy()[positions], names[k], lines) for k in chosen)
    return Columns(xs, ys, (names[chosen[0]], names[chosen[1]]))


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES // 10**6} MB (the limit)")
    if max(raw.count(b"\n"), raw.count(b"\r")) > MAX_LINES:
        raise ValueError(f"the file has too many lines: the limit is {MAX_ROWS:,} rows")
    if (index := raw.find(b"\0")) >= 0:
        line = raw.count(b"\n", 0, index) + 1
        raise ValueError(
            f"line {line} holds a NUL byte, as in a workbook, an archive or UTF-16 text. "
            "Save as CSV in UTF-8"
        )
    return raw


def _text(raw: bytes) -> io.TextIOWrapper:
    """A byte that is not UTF-8 becomes �, which is harmless in a name and refused in a number."""
    return io.TextIOWrapper(io.BytesIO(raw), encoding="utf-8-sig", errors="replace")


def _records(raw: bytes, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record that is not blank: its position among all records, its first line, its cells."""
    reader = csv.reader(_text(raw), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for position, cells in enumerate(reader):
            if "".join(cells).strip():
                yield position, line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a space or text follows a closing quote" if "after" in str(error) else error
        raise ValueError(f"line {line} cannot be read ({cause}). Check its quotes") from None


def _fit(raw: bytes, separator: str) -> tuple[bool, int]:
    """Whether the separator splits the header and the first row alike, and into how many cells."""
    counts = []
    try:
        for *_, cells in itertools.islice(_records(raw, separator), 2):
            counts.append(len(cells))
    except ValueError:
        counts.append(0)
    return len(set(counts)) == 1 and counts[0] > 1, counts[0] if counts else 0


def _names(header: list[str], line: int) -> list[str]:
    names = [cell.strip() for cell in header]
    if not names:
        raise ValueError("the file is empty")
    if all(_GROUPED.fullmatch(name) or _NUMBER.fullmatch(name) for name in names if name):
        raise ValueError(f"line {line} holds numbers, not column names. Add a header such as x,y")
    if sum(map(bool, names)) < 2:
        raise ValueError(
            f"line {line} should name two or more columns, separated by commas, semicolons or "
            f"tabs, but holds only {_quote(max(names))}. Remove any title above the header"
        )
    return names


def _choose(names: list[str], x: str | None, y: str | None, line: int) -> list[int]:
    """The positions of the two columns. A file with just two needs no particular names."""
    named = [k for k, name in enumerate(names) if name]
    listing = ", ".join(_quote(names[k]) for k in named[:20]) + ", ..." * (len(named) > 20)
    found: dict[str, int] = {}
    for role, wanted in (("x", x), ("y", y)):
        name = role if wanted is None else wanted.strip()
        matches = [k for k in named if _key(names[k]) == _key(name)]
        if wanted is not None:
            matches = [k for k in matches if names[k] == name] or matches
        if len(matches) > 1:
            raise ValueError(f"line {line} has {len(matches)} columns named {_quote(name)}")
        if matches:
            found[role] = matches[0]
        elif wanted is not None or len(named) > 2:
            raise ValueError(
                f"the header in line {line} has no column {_quote(name)}. Choose with --{role} "
                f"from {listing}"
            )
    if len(set(found.values())) < len(found):
        raise ValueError(f"x and y are both {_quote(names[found['x']])}. Give both --x and --y")
    rest = [k for k in named if k not in found.values()]
    figures = any(_FIGURES.fullmatch(names[k]) for k in rest)
    if len(found) < 2 and (figures or all(_key(names[k]) in _MISSING for k in named)):
        raise ValueError(
            f"line {line} looks like data ({listing}). Add a header such as x,y, or, if these are "
            "names, give them with --x and --y"
        )
    return [found[role] if role in found else rest.pop(0) for role in "xy"]


def _key(name: str) -> str:
    return " ".join(name.split()).casefold()


def _numbers(cells: np.ndarray, name: str, lines: list[int]) -> Array:
    values = np.array(
        [float(cell.strip()) if _NUMBER.fullmatch(cell) else np.nan for cell in cells]
    )
    (bad,) = np.nonzero(~(np.abs(values) <= MAX_MAGNITUDE))
    if not bad.size:
        return values
    cell = cells[bad[0]].strip()
    if not cell:
        cause = "the cell is empty. Fill it in or remove the row"
    elif _NUMBER.fullmatch(cell):
        cause = f"{_quote(cell)} is beyond {MAX_MAGNITUDE:g} in size (the limit)"
    elif _GROUPED.fullmatch(cell):
        cause = f"{_quote(cell)} is not a number. Use a decimal point and no thousands separator"
    elif _NUMBER.fullmatch(re.sub("[−–]", "-", cell)):
        cause = f"{_quote(cell)} has a typographic minus sign. Replace it with a hyphen"
    else:
        cause = f"{_quote(cell)} is not a plain number such as -12, 0.5 or 1e-3"
        if bad[0] == 0 and bad.size < len(cells):
            cause += ". Remove any title above the header, and any row of units below it"
    more = f" ({bad.size:,} cells of this column cannot be used)" * (bad.size > 1)
    raise ValueError(f"line {lines[bad[0]]}, column {_quote(name)}: {cause}{more}")


def _quote(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
