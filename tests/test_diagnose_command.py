import csv
import json
import os
import re
from pathlib import Path

import matplotlib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kinkbook as kb
from kinkbook.cli import main
from kinkbook.diagnosis import reader
from kinkbook.diagnosis.reader import read_columns

SIX = "x,y\n-3,-1\n-2,2\n-1,-1\n1,1\n2,-2\n3,1\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="rows.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n-1.5,2\n0.1,4e1",
        "x;y\n-1.5;2\n0.1;40\n",
        "x\ty\n-1.5\t2\n0.1\t40\n",
        "\ufeffx,y\r\n-1.5,2\r\n0.1,40\r\n",
        "x,y\r-1.5,2\r0.1,40\r",
        ' Y , "X"\n 2 , "-1.5"\n+40.,.1\n',
        "\n,,,,\nx,y\n\n-1.5,2\n,\n  \n,,,\n0.1,40\n\n",
        ",x,y\n0,-1.5,2\n1,0.1,40\n",
        'note,y,note,x\n"a\n\n1,2",2,NA,-1.5\n5" nail,40,,0.1\n',
        "x,y,\n-1.5,2,\n0.1,40,\n",
        "length, cm;mass, kg\n-1.5;2\n0.1;40\n",
        "Na,E1\n-1.5,2\n0.1,40\n",
        "y,time\n2,-1.5\n40,0.1\n",
        "x,y,town\n-1.5,2,Köln\n0.1,40,Ulm\n".encode("cp1252"),
    ],
)
def test_forms_of_the_same_table(write, text):
    x, y, _ = read_columns(write(text))
    assert (list(x), list(y)) == ([-1.5, 0.1], [2, 40])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n\n", "no rows"),
        ("1,2\n3,4\n", "line 1 holds numbers"),
        ("1,5;2,5\n3;4\n", "line 1 holds numbers"),
        ("NA,2\n3,4\n", "line 1 looks like data"),
        ("NA,NA\n3,4\n", "line 1 looks like data"),
        ("−3,−1e−2\n3,4\n", "line 1 looks like data"),
        ("NA;2,5\n3;4\n", "line 1 looks like data"),
        ("5%,$10\n3,4\n", "line 1 looks like data"),
        ("Results\nx,y\n1,2\n", "line 1 .*title"),
        ("Results,\nx,y\n1,2\n", "line 1 .*title"),
        ("Results, final\nx,y\n1,2\n", "line 2.*'x' is not.*title"),
        ("x,y\nm,kg\n1,2\n", "line 2.*units"),
        ('"x" , "y"\n1,2\n', "line 1 .*follows a closing quote"),
        ("x,y\n−3,1\n", "line 2.*minus sign"),
        ("x,y\n0,1,2\n1,3,4\n", "line 2 has 3 cells.*extra cell"),
        ("x,y,z\n1,2,3\n4,5\n", "line 3 has 2 cells"),
        ("x,y,X\n1,2,3\n", "2 columns named 'x'"),
        ("a,b,c\n1,2,3\n", "no column 'x'.*'a', 'b', 'c'"),
        ('x,y,note\n1,2,"a\nb"\n\n3,,c\n', "line 5, column 'y': the cell is empty"),
        ('x,y,note\n1,2,"a\n3,4,b\n', "line 2 .*quotes"),
        ("x;y\n1;2\n1,5;2\n", "line 3, column 'x': '1,5'.*decimal point"),
        ('x,y\n1,"1,234"\n', "line 2.*thousands"),
        ("x,y\n1,1_000\n", "line 2.*thousands"),
        ("x,y\n1,2\nNA,NA\n", "line 3.*'NA'"),
        ("x,y\n1,True\n", "line 2.*'True'"),
        ("x,y\n1,inf\n", "line 2.*'inf'"),
        ("x,y\n1,1e999\n", "line 2.*limit"),
        ("x,y\n1,2\x003\n", "line 2.*NUL"),
        (SIX.encode("utf-16"), "UTF-16.*UTF-8"),
    ],
)
def test_other_forms_are_refused_with_cause_and_place(write, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_columns(write(text))


def test_names_that_look_like_data_can_be_asked_for(write):
    assert read_columns(write("age,2020\n1,2\n"), "age", "2020").names == ("age", "2020")


numbers = st.floats(-1e50, 1e50)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.text(' ",;\t\r\n1a#', max_size=5), numbers, numbers), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_writes_is_read_exactly(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("note", "x", "y"), *rows])
    x, y, _ = read_columns(path)
    assert list(zip(x, y, strict=True)) == [row[1:] for row in rows]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES", "MAX_ROWS"])
def test_limits(write, monkeypatch, limit):
    monkeypatch.setattr(reader, limit, 5)
    with pytest.raises(ValueError, match="limit"):
        read_columns(write(SIX))


def test_every_option_reaches_the_json(write, capsys):
    path = write("id,Force N,pos\n1,1,-3\n2,5,-2\n3,2,1\n4,0,2\n5,7,6\n")
    options = "--x POS --width 20 --alpha 0.1 --standardize --seed 3 --json".split()
    assert main(["diagnose", str(path), "--y", "force n", *options]) == 0
    direct = kb.diagnose(
        [-3, -2, 1, 2, 6], [1, 5, 2, 0, 7], width=20, alpha=0.1, standardize=True, seed=3
    )
    fields = json.loads(capsys.readouterr().out)
    assert fields == {"columns": ["pos", "Force N"]} | json.loads(direct.to_json())
    manual = (Path(__file__).parents[1] / "chapters/reference/diagnose.md").read_text()
    assert {*fields, *fields["runs"]} <= set(re.findall(r"`(?:runs\.)?(\w+)`", manual))


def test_column_names_stay_text(write, tmp_path, capsys):
    path, plot = write(SIX.replace("x,y", r"$\oops$ <b>,価格 $_$")), tmp_path / "plot.svg"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert main(["diagnose", str(path), "--plot", str(plot)]) == 0
    assert r">$\oops$ &lt;b&gt;</text>" in plot.read_text(encoding="utf-8")
    out, error = capsys.readouterr()
    assert "価格 $_$" in out and "Theorem 2.3 applies" in out and not error


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_plot_never_overwrites_the_input(write, tmp_path, capsys, link):
    plot = path = write(SIX, "rows.png")
    if link:
        link(path, plot := tmp_path / "other.png")
    assert main(["diagnose", str(path), "--plot", str(plot)]) == 2
    assert "overwrite" in capsys.readouterr().err and path.read_text() == SIX


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.csv", "missing.csv"),
        (".", "cannot use"),
        ("rows.csv --x z", "no column 'z'"),
        ("rows.csv --x y", "both 'y'"),
        ("rows.csv --width 0", "width"),
        ("rows.csv --alpha nan", "alpha"),
        ("rows.csv --plot rows", "must end in"),
        ("rows.csv --plot nowhere/plot.png", "does not exist"),
    ],
)
def test_refusals_are_one_line(write, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(write(SIX).parent)
    assert main(["diagnose", *arguments.split()]) == 2
    out, error = capsys.readouterr()
    assert not out and cause in error and error.count("\n") == 1
