"""Every check that the reader sees must be able to fail.

``wrong_variants/NOTEBOOK.toml`` turns a check cell into a wrong variant of its claim, by replacing
a piece of its text. The notebook runs up to that cell, and the changed cell must fail an assertion.
"""

import copy
import tomllib
from pathlib import Path

import _ledger
import nbformat
import numpy as np
import pytest

from kinkbook import plots

VARIANTS = sorted((Path(__file__).parent / "wrong_variants").glob("*.toml"))


def variants_by_cell(notebook, variants):
    checks, placed = _ledger.checks(notebook), {}
    for variant in variants:
        claim, old = variant["claim"], variant["replace"]
        hits = [c for c in checks if claim in c.names for _ in range(c.source.count(old))]
        assert len(hits) == 1, f"{old!r} must occur exactly once in the checks of {claim}"
        placed.setdefault(hits[0].cell, []).append(variant)
    return placed


def is_rejected(source, namespace):
    """Run a cell on copies of the notebook's data, so that later cells are not disturbed."""
    mutable = (np.random.Generator, np.ndarray, list, dict, set)
    scratch = {
        name: copy.deepcopy(value) if isinstance(value, np.random.Generator) else copy.copy(value)
        for name, value in namespace.items()
        if isinstance(value, mutable) and not name.startswith("__")
    }
    try:
        exec(source, namespace | scratch)
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.stem)
def test_checks_reject_their_wrong_variants(path, monkeypatch):
    (notebook,) = _ledger.CHAPTERS.glob(f"**/{path.stem}.ipynb")
    placed = variants_by_cell(notebook, tomllib.loads(path.read_text("utf-8"))["variant"])
    monkeypatch.chdir(notebook.parent)
    monkeypatch.setattr(plots, "show", lambda *args, **kwargs: None)
    namespace, accepted = {"__name__": "__main__"}, []
    for index, cell in enumerate(nbformat.read(notebook, as_version=4).cells[: max(placed) + 1]):
        if cell.cell_type != "code":
            continue
        for variant in placed.get(index, []):
            if not is_rejected(cell.source.replace(variant["replace"], variant["with"]), namespace):
                accepted.append(f"{variant['claim']}: {variant['wrong']}")
        exec(cell.source, namespace)
    assert not accepted


def test_every_claim_has_a_wrong_variant():
    listed = [tomllib.loads(path.read_text("utf-8"))["variant"] for path in VARIANTS]
    covered = {variant["claim"] for variants in listed for variant in variants}
    assert not {name for name, item in _ledger.statements().items() if item.is_claim} - covered


def test_only_a_failed_assertion_counts_as_a_rejection():
    assert is_rejected("assert x == 2", {"x": 1})
    assert not is_rejected("assert x == 1", {"x": 1})
    with pytest.raises(NameError):
        is_rejected("assert y == 2", {"x": 1})
