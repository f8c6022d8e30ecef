import json

import pytest

from hastcw.cli.app import main
from tests.runs.test_comparison import run


@pytest.fixture(autouse=True)
def _three_runs(monkeypatch):
    runs = [run("tree-0", right=5), run("tree-1", right=9, seed=1), run("[red]" + "long" * 20, method="cw", right=3)]
    monkeypatch.setattr("hastcw.load", lambda folder: runs[int(folder.name)])
    monkeypatch.setenv("COLUMNS", "80")


def test_the_table_shows_each_group_whole_in_80_columns(capsys):
    main(["compare", "0", "1", "2"])
    out = capsys.readouterr().out
    rows = [line.split() for line in out.splitlines()]
    assert ["tree", "2", "0.700", "1.000", *"------", "1.000"] in rows
    assert ["±0.283", "±0.000", "±0.000"] in rows
    assert any(row[0].startswith("[red]") and row[1:3] == ["1", "0.300"] for row in rows if row)
    assert "method=cw" in out
    assert "…" not in out
    assert max(map(len, out.splitlines())) <= 80


def test_json_has_an_object_for_each_group(capsys):
    main(["compare", "0", "1", "2", "--json"])
    tree, cw = json.loads(capsys.readouterr().out)
    assert (tree["runs"], tree["seeds"], tree["top1"]) == (["tree-0", "tree-1"], [0, 1], pytest.approx(0.7))
    assert (cw["settings"], cw["top1_spread"]) == ({"method": "cw"}, None)
