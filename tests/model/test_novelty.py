import json
from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score

import hastcw
from hastcw.cli.app import main
from hastcw.model.prior.search import Solver
from tests.tiny import clusters
from tests.trees import nested

GROUPS = {group: [f"{group}{number}" for number in range(5)] for group in ("apple", "pear", "plum", "leek")}
TREE, NEW = nested(GROUPS), ["apple4", "leek4"]
KNOWN = [id_ for id_ in TREE.classes if id_ not in NEW]


def drawn(classes, count, seed, width=80):
    labels = np.repeat(classes, count)
    return clusters(TREE, labels[:, None], width=width, noise=0.8, seed=seed), labels


@pytest.fixture(scope="module", params=[80, 60], ids=["embeddings", "measurements"])
def run(request, tmp_path_factory):
    return hastcw.train(drawn(KNOWN, 20, 0, request.param), TREE, out=tmp_path_factory.mktemp("run"))


def asked(run, classes, **options):
    return run.predict(drawn(classes, 20, 1, run.classifier.n_features_in_)[0], **options)


def test_a_class_that_the_model_lacks_is_novel_under_its_own_parent(run):
    known, new = asked(run, KNOWN), asked(run, NEW)
    assert roc_auc_score([0] * len(known) + [1] * len(new), [one.novelty for one in known + new]) > 0.95
    assert np.mean([one.novel for one in known]) < 0.08
    assert np.mean([one.novel for one in new]) > 0.7
    assert np.mean([one.new_under.id for one in new] == np.repeat(["apple", "leek"], 20)) > 0.75
    assert all(one.new_under.id == one.predicted[:-1] for one in known if one.probability > 0.99)
    assert run.score()["novelty_auc"] > 0.9


def test_a_novel_answer_names_the_parent_and_no_sibling(run):
    one = next(one for one in asked(run, ["apple4"]) if one.novel and one.new_under.id == "apple")
    assert "a new kind of apple" in str(one)
    assert not any(sibling in str(one) for sibling in GROUPS["apple"])
    assert one.predicted in KNOWN


def test_novel_inputs_of_one_class_are_grouped_apart_from_anothers(run):
    groups = [one.new_group for one in asked(run, NEW)]
    apples, leeks = (Counter(filter(None, half)) for half in (groups[:20], groups[20:]))
    assert not apples.keys() & leeks.keys()
    assert min(max(apples.values()), max(leeks.values())) >= 10


def test_what_is_given_settles_the_parent_and_a_given_class_is_not_new(run):
    assert {one.new_under.id for one in asked(run, NEW, given="pear")} == {"pear"}
    assert not any(one.novel for one in asked(run, NEW, given="pear0"))


def test_a_far_input_is_novel_however_sure_the_answer(run):
    x = drawn(KNOWN[:1], 1, 1, run.classifier.n_features_in_)[0]
    assert run.predict(50 * x)[0].novelty > 0.99


def test_the_json_has_novelty_and_a_parent_for_every_input(run, tmp_path, capsys):
    np.savez(tmp_path / "new.npz", x=drawn(KNOWN[:2], 1, 1, run.classifier.n_features_in_)[0])
    main(["predict", str(run.folder), str(tmp_path / "new.npz"), "--json"])
    for one in json.loads(capsys.readouterr().out):
        assert 0 <= one["novelty"] <= 1
        assert one["new_under"].keys() == {"id", "name", "probability"}


def test_measurements_that_each_look_usual_are_strange_together():
    """No iris has long petals that are narrow, though both occur, and the row points the way that irises do."""
    x, y = load_iris(return_X_y=True)
    model = hastcw.ConceptClassifier().fit(x + 100, y)
    odd, usual = model.answer(100 + np.array([[6.5, 3.0, 5.6, 0.2], [6.5, 3.0, 5.6, 2.0]]))
    assert (odd.unfamiliar, usual.unfamiliar) == (True, False)
    assert odd.new_under is None


def test_a_run_on_a_shuffled_tree_follows_it_and_says_that_the_data_do_not(tmp_path, capsys):
    x, labels = drawn(TREE.classes, 10, 0)
    dealt = np.repeat(np.random.default_rng(0).permutation(TREE.classes), 10)
    true, shuffled = (hastcw.train((x, y), TREE, out=tmp_path / name) for name, y in {"a": labels, "b": dealt}.items())
    assert (true.score().is_supported, shuffled.score().is_supported) == (True, False)
    assert shuffled.score()["cpcc"] > 0.9
    assert shuffled.score().chance("cpcc") is None
    main(["score", str(shuffled.folder)])
    assert "Do the data support this ontology?\n  No:" in capsys.readouterr().out
    # Another ontology of the same classes is tested on the features too, and not on the latents.
    rival = nested({group: dealt[np.char.startswith(labels, group)][::10].tolist() for group in GROUPS})
    assert shuffled.score(rival)["support"] == pytest.approx(true.score()["support"], abs=0.01)


def test_the_gain_from_the_tree_is_against_the_same_model_on_flat_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(Solver, "tune", lambda *_: None)  # so that both runs have the same settings
    labels = np.repeat(TREE.classes, 6)
    data = {
        "x": clusters(TREE, labels[:, None], width=80, noise=3),
        "labels": labels,
        "split": ["train", "val", "val"] * 40,
    }
    run, flat = (hastcw.train(data, tree, out=tmp_path / str(len(tree))) for tree in (TREE, nested(TREE.classes)))
    scores = run.score()
    assert scores["top1_without_tree"] == pytest.approx(flat.score()["top1"])
    assert scores["top1_gain"] == pytest.approx(scores["top1"] - flat.score()["top1"])
    assert scores["top1_gain_low"] < scores["top1_gain"] < scores["top1_gain_high"]
    assert flat.score()["top1_gain"] is None


def test_samples_with_coarse_labels_calibrate_familiarity_and_do_not_give_hidden_classes_away():
    x, labels = drawn(TREE.classes, 22, 0)
    labels = [label if row % 22 < 2 else label[:-1] for row, label in enumerate(labels)]
    model = hastcw.ConceptClassifier(TREE, settings={"coarse_labels": True}).fit(x, labels)
    familiarity = np.array([one.familiarity for one in model.answer(drawn(TREE.classes, 30, 1)[0])])
    assert len(set(familiarity)) > 41  # which is all that the 40 exact samples could tell apart
    assert np.mean(familiarity < 0.05) < 0.09
    assert model.fitted_.summary.experiments.measurements["novelty_auc"].value > 0.9


def test_a_new_class_among_roots_is_given_no_parent():
    tree = nested({"Apple": ["Fuji", "Melrose"], "Car": None, "Bus": None, "Dog": None})
    x = clusters(tree, (labels := np.repeat(tree.classes, 10))[:, None])
    model = hastcw.ConceptClassifier(tree).fit(x, labels)
    assert [one.new_under and one.new_under.id for one in model.answer(x[::10])] == [None] * 3 + ["Apple"] * 2
    assert not any(one.new_under for one in model.answer(x, given_not="Apple"))
