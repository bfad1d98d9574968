"""Read the statements, and the cells that check them, out of the notebooks.

A statement is a labelled box in a Markdown cell, whose title starts with its name. A line in the
box that starts with ``*Uses*`` links the statements that it rests on. A check is a visible code
cell that asserts something, and whose first line is like ``# Check (symbolic): Lemma 5.8``.
"""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
import yaml

CHAPTERS = Path(__file__).parent
EVIDENCE = ("symbolic", "exact", "numerical", "statistical")  # The strongest first.
NOT_CLAIMS = ("Definition", "Assumption")

_BOX = re.compile(
    r"^\((?P<label>[\w-]+)\)=\n(?P<fence>:{3,})\{admonition\} "
    r"(?P<name>[A-Z][a-z]+ \w+(?:\.\d+)+)(?: \((?P<title>.*)\))?\n(?P<body>(?s:.*?))^(?P=fence)$",
    re.MULTILINE,
)
_USES = re.compile(r"^\*Uses\*(?s:.*?)(?:\n\n|\Z)", re.MULTILINE)
_CHECK = re.compile(r"# Check \((?P<evidence>\w+)\): (?P<names>.+)")
_UNSEEN_OR_UNRUN = re.compile(r"hide-|remove-|skip|raises|solution|nbval")


@dataclass(frozen=True)
class Check:
    notebook: Path
    cell: int
    evidence: str
    names: tuple[str, ...]
    source: str


@dataclass
class Statement:
    name: str
    title: str
    label: str
    notebook: Path
    uses: list[str]  # Labels.
    checks: list[Check] = field(default_factory=list)

    @property
    def is_claim(self) -> bool:
        return not self.name.startswith(NOT_CLAIMS)

    @property
    def evidence(self) -> list[str]:
        found = {check.evidence for check in self.checks}
        return [kind for kind in EVIDENCE if kind in found]


def notebooks() -> list[Path]:
    """The notebooks, in the book's order."""
    toc = yaml.safe_load((CHAPTERS.parent / "_toc.yml").read_text(encoding="utf-8"))
    pages = [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]
    return [path for page in pages if (path := CHAPTERS.parent / f"{page}.ipynb").exists()]


def checks(notebook: Path) -> list[Check]:
    """A notebook's checks. One that is hidden, is not run or asserts nothing is an error."""
    found = []
    for index, cell in enumerate(nbformat.read(notebook, as_version=4).cells):
        if cell.cell_type != "code" or not (heading := _CHECK.match(cell.source)):
            continue
        where = f"{notebook.name}: {heading[0]!r}"
        if heading["evidence"] not in EVIDENCE:
            raise ValueError(f"{where} must name one of {EVIDENCE}")
        if _UNSEEN_OR_UNRUN.search(" ".join(cell.metadata.get("tags", []))):
            raise ValueError(f"{where} must be visible, and must run")
        if not any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(cell.source))):
            raise ValueError(f"{where} asserts nothing")
        names = tuple(heading["names"].split(", "))
        found.append(Check(notebook, index, heading["evidence"], names, cell.source))
    return found


def statements(paths: list[Path] | None = None) -> dict[str, Statement]:
    """Every statement by name, in the book's order, with its checks."""
    paths = notebooks() if paths is None else paths
    found: dict[str, Statement] = {}
    for path in paths:
        cells = nbformat.read(path, as_version=4).cells
        text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        for box in _BOX.finditer(text):
            if box["name"] in found:
                raise ValueError(f"{box['name']} is stated twice")
            uses = re.findall(r"\(#([\w-]+)\)", "".join(_USES.findall(box["body"])))
            found[box["name"]] = Statement(
                box["name"], box["title"] or "", box["label"], path, uses
            )
    for check in (check for path in paths for check in checks(path)):
        for name in check.names:
            if name not in found:
                raise ValueError(f"{check.notebook.name} checks {name!r}, which is stated nowhere")
            found[name].checks.append(check)
    return found
