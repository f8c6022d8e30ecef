"""What the report says of an ontology that the data follow but for one class, and of a shuffled one."""

import csv
import json
import re

import numpy as np

import hastcw
from hastcw.explain.support import concepts_by_support
from hastcw.metrics.scores import ConceptScores, Scores
from tests import tiny
from tests.explain.pages import words_in
from tests.trees import nested

BRANCHES = {branch: [f"{branch}{number}" for number in range(5)] for branch in "abcd"}
CLASSES = [name for names in BRANCHES.values() for name in names]


def _page(tmp_path, branches):
    """The features follow BRANCHES, whatever the run's own tree is. There are too few test samples for UMAP."""
    labels, split = np.tile(CLASSES, 12), np.repeat(["test", "train"], [40, 200])
    x = tiny.clusters(nested(BRANCHES), labels[:, None].tolist(), width=48)
    run = hastcw.train({"x": x, "labels": labels, "split": split}, nested(branches), out=tmp_path / "run")
    hastcw.report(run, tmp_path / "report.html", tables=tmp_path)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_report_on_a_shuffled_tree_says_no_although_the_model_follows_it(tmp_path):
    dealt = np.random.default_rng(0).permutation(CLASSES).reshape(4, 5).tolist()
    words = words_in(_page(tmp_path, dict(zip(BRANCHES, dealt, strict=True))))
    assert re.search(r"support this ontology\? No: .*? follow it\? Yes.*? A model follows any tree", words)
    assert "belong under" not in words


def test_a_moved_class_is_put_as_a_question_with_its_own_samples(tmp_path):
    text = _page(tmp_path, BRANCHES | {"a": BRANCHES["a"][1:], "d": [*BRANCHES["d"], "a0"]})
    words = words_in(text)
    assert re.search(r"support this ontology\? Yes: .*? 1 class may fit better under another parent: a0\.", words)
    assert "With no tree, the same model gets 100.0%" in words
    assert "With support: 4" in words
    assert (
        f"{hastcw.load(tmp_path / 'run').score()['novelty_parent']:.1%} of the new classes' samples are placed" in words
    )
    assert "Looking alike is not being related" in words
    rows = re.search(r'Does a0 belong under a\b.*?data-rows="(.*?)"', text, re.DOTALL)[1]
    assert sorted(json.loads(rows)) == [0, 20]
    with (tmp_path / "misplaced.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["id"], row["parent"], row["suggested"]) == ("a0", "d", "a")


def test_a_group_that_is_too_small_to_test_is_not_said_to_lack_support():
    scores, cases = Scores(), [("a", 0.3, 0.01), ("b", 0.6, 0.05), ("c", 0.2, 0.2), ("d", -0.1, 0.7), ("e", 0.9, None)]
    scores.concepts = [
        ConceptScores(name, name, 1, 9, *[None] * 8, support=value, support_p=p) for name, value, p in cases
    ]
    assert [[row.name for row in rows] for rows in concepts_by_support(scores)] == [["b", "a"], ["d", "c"]]
