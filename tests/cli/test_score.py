import csv
import json
from pathlib import Path

import numpy as np
import pytest

from hastcw.cli.app import main
from hastcw.cli.score_table import print_comparison
from hastcw.metrics.catalogue import CORE, METRICS
from hastcw.metrics.latents import Latents
from hastcw.metrics.scoring import compared_scores
from hastcw.runs.comparison import Group
from tests.metrics import oracles
from tests.trees import nested, orchard


@pytest.fixture(autouse=True)
def _in_a_narrow_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def _save(tree, noise=0.8):
    case = oracles.clustered(tree, per_class=4, noise=noise, seed=0)
    Latents(case.z, case.labels, case.predicted, axes=case.axes).save("a.npz")
    Path("tree.json").write_text(tree.to_json(), encoding="utf-8")
    return case


def _score(capsys, *options):
    main(["score", "a.npz", "--tree", "tree.json", *options])
    return capsys.readouterr().out


def _refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="1"):
        main(["score", *arguments])
    out, err = capsys.readouterr()
    assert not out
    return err


def test_json_is_one_flat_object_with_the_core_keys(capsys):
    case = _save(orchard())
    printed = json.loads(_score(capsys, "--json"))
    assert {key: printed[key] for key in CORE} == pytest.approx(oracles.core(case))
    assert not any(isinstance(value, dict | list) for value in printed.values())


def test_a_run_is_scored_against_its_own_tree(capsys, solved_run):
    main(["score", str(solved_run.folder), "--json"])
    latents = solved_run.latents
    case = oracles.Case(solved_run.tree, latents.z, latents.labels, latents.predicted, latents.axes.tolist())
    assert json.loads(capsys.readouterr().out)["cpcc"] == pytest.approx(oracles.core(case)["cpcc"], abs=1e-5)


def test_each_core_metric_is_printed_with_its_meaning_and_direction(capsys):
    expected = oracles.core(_save(orchard()))
    lines = _score(capsys).splitlines()
    for key in CORE:
        row = next(row for row, line in enumerate(lines) if line.startswith(METRICS[key].title + "  "))
        assert f"{expected[key]:.3f}" in lines[row]
        assert lines[row].endswith(METRICS[key].better)
        assert METRICS[key].meaning in lines[row + 1]
    assert any("is nearer its cousin" in line for line in lines)


def test_the_table_by_concept_says_what_its_columns_mean(capsys):
    _save(orchard())
    legend = " ".join(_score(capsys, "--concepts").partition("\n\n")[2].split())
    assert "CPCC Correlation of class distances with tree distances." in legend
    assert "Axis AUC How well an axis picks out its concept's samples." in legend
    assert "Siblings share a parent" in legend


def test_the_interval_on_accuracy_is_the_same_with_any_tree_where_triples_are_sampled(capsys, monkeypatch):
    monkeypatch.setattr("hastcw.metrics.triples.EXACT_SAMPLES", 10)
    case = oracles.clustered(nested({"A": ["a", "b"], "B": ["c"]}), per_class=110, noise=0.8, seed=0)
    Latents(case.z, case.labels, case.predicted).save("a.npz")
    printed = []
    for tree in case.tree, nested(["c", "b", "a"]):
        Path("tree.json").write_text(tree.to_json(), encoding="utf-8")
        printed.append(json.loads(_score(capsys, "--json")))
    deep, flat = printed
    assert "sampled" in deep["brother_cousin_note"]
    for key in "top1", "macro_f1":  # the ends of top-1 move in steps, so they may agree by luck
        assert deep[f"{key}_low"] == flat[f"{key}_low"] < flat[f"{key}_high"] == deep[f"{key}_high"]


def test_one_class_gives_reasons_in_place_of_metrics(capsys):
    _save(nested(["Fuji"]))
    out = _score(capsys)
    assert out.startswith("4 samples of 1 class\n")
    assert "None, because fewer than three classes have samples." in out
    assert "nan" not in out.lower().split()


@pytest.mark.parametrize("options", [[], ["--concepts"]])
def test_names_stay_text_and_no_number_is_cut(capsys, options):
    _save(nested({"A": ["[/x]", "\x1b[2Jb"], "B": [":smile:", "very long " * 12 + "name"]}), noise=5)
    out = _score(capsys, *options)
    assert "[/x]" in out
    assert ":smile:" in out
    assert not {"\x1b", "…"} & set(out)
    assert max(map(len, out.splitlines())) <= 80


def test_the_csv_has_a_row_for_each_concept_and_leaves_stdout_to_json(capsys):
    _save(nested({"=Apple": ["Fuji", "Melrose"], "Mango": None}), noise=0.01)
    assert json.loads(_score(capsys, "--json", "--csv", "out/table.csv"))["top1"] == 1
    with Path("out/table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["name"], row["images"], row["accuracy"]) for row in csv.DictReader(file)]
    assert rows == [("'=Apple", "8", "1.0"), ("Fuji", "4", "1.0"), ("Melrose", "4", "1.0"), ("Mango", "4", "1.0")]


def test_a_label_map_lets_another_models_labels_meet_the_tree(capsys):
    _save(orchard())
    np.savez("a.npz", z=[[0], [1], [5], [9]], labels=["n01", "n02", "n03", "other"])
    Path("map.csv").write_text("label,concept\nn01,Fuji\nn02,Melrose\nn03,Bosc\n")
    printed = json.loads(_score(capsys, "--labels", "map.csv", "--skip-unmatched", "--json"))
    assert (printed["images"], printed["cpcc"]) == (3, pytest.approx(np.corrcoef([1, 5, 4], [2, 3, 3])[0, 1]))


def test_bad_latents_are_refused_by_file_and_row(capsys):
    _save(orchard())
    np.savez("a.npz", z=[[0], [np.nan], [1]], labels=["Fuji", "Fuji", "Kiwi"])
    err = _refusal(capsys, "a.npz", "--tree", "tree.json")
    assert all(words in err for words in ["a.npz", "NaN or infinity in row 1", "row 2: 'Kiwi'"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.npz", "needs --tree"),
        ("b.npz --tree tree.json", "does not exist"),
        (". --root Fruit", "need --tree"),
        ("tree.json --tree tree.json", "not an .npz file"),
        ("a.npz --tree tree.json --json --concepts", "--csv"),
        ("a.npz --tree tree.json --csv tree.json", "ends in .csv"),
    ],
)
def test_a_misused_option_is_refused_with_the_remedy(capsys, arguments, words):
    _save(orchard())
    assert words in _refusal(capsys, *arguments.split())


def test_the_table_is_not_written_over_the_tree(capsys):
    _save(orchard())
    Path("tree.csv").write_text("child,parent\nFuji,Apple\n")
    assert "is being read" in _refusal(capsys, "a.npz", "--tree", "tree.csv", "--csv", "./tree.csv", "--overwrite")
    assert Path("tree.csv").read_text() == "child,parent\nFuji,Apple\n"


def test_several_labels_are_scored_under_each_top_concept_and_under_a_chosen_one(capsys):
    tree = nested({"Crop": ["Tomato", "Potato"], "Disease": ["Blight", "Mould"]})
    Path("tree.json").write_text(tree.to_json())
    labels = ["Tomato|Blight", "Potato|Blight|Mould", "Potato", "Tomato|Mould"]
    predicted = ["Tomato|Blight", "Potato|Mould", "Potato|Mould", "Potato|Mould"]
    np.savez("a.npz", z=np.eye(4), labels=labels, predicted=predicted, groups=[1, 1, 2, 3])
    lines = [line.split() for line in _score(capsys).splitlines()]
    assert " ".join(lines[0]) == "4 samples of 4 classes, in 3 groups"
    assert ["Crop", "0.750", "0.733"] in lines  # F1 is 2/3 for Tomato and 4/5 for Potato
    assert json.loads(_score(capsys, "--under", "disease", "--json"))["top1"] == 0.5
    assert "'Pest'" in _refusal(capsys, "a.npz", "--tree", "tree.json", "--under", "Pest")


def test_a_comparison_draws_r_precision_and_a_baseline_that_has_no_runs(capsys):
    case = oracles.clustered(orchard(), per_class=4, noise=0.01, seed=0)
    print_comparison([Group("logistic regression", [], [case.score(compared_scores)], {})])
    lines = capsys.readouterr().out.splitlines()
    row = next(line.split() for line in lines if line.startswith("logistic"))
    assert (row[1:3], row[-1], len(row)) == (["-", "1.000"], "1.000", 11)
    assert max(map(len, lines)) <= 80
