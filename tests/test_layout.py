"""The manual's account of the package: its layers, and its public names."""

import ast
import re
from pathlib import Path

import pytest

import kinkbook
from kinkbook import widgets

PACKAGE = Path(kinkbook.__file__).parent
MANUAL = (Path(__file__).parents[1] / "chapters/reference/api.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)` \|", MANUAL, re.MULTILINE)


def imported_layers(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    parts = {name.split(".")[1] for name in names if name.startswith("kinkbook.")}
    homes = {getattr(kinkbook, name).__module__ for name in parts & set(kinkbook.__all__)}
    return (parts | {home.split(".")[1] for home in homes}) & set(LAYERS)


def test_every_form_of_import_is_seen():
    source = "import kinkbook.cli; from kinkbook import plots, fate; from kinkbook.model import x"
    assert imported_layers(source) == {"cli", "plots", "training", "model"}


def test_the_manual_lists_every_folder():
    assert set(LAYERS) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1])
    for path in (PACKAGE / layer).glob("*.py"):
        assert imported_layers(path.read_text(encoding="utf-8")) <= allowed, path.name


@pytest.mark.parametrize("module", [kinkbook, widgets])
def test_the_manual_has_exactly_the_exported_names(module):
    pattern = rf":: {re.escape(module.__name__)}\.(\w+)(?:\(\))?$"
    assert sorted(re.findall(pattern, MANUAL, re.MULTILINE)) == sorted(module.__all__)
