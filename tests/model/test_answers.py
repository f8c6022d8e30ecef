import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import softmax
from sklearn.metrics.pairwise import cosine_similarity

import hastcw
from hastcw import HastcwError, HastcwWarning
from hastcw.cli.app import main
from hastcw.model.calibration import Calibration
from tests.released import make
from tests.released.test_promises import HERE
from tests.tiny import ARRAYS, clusters, train
from tests.trees import diseases, nested, orchard

LEAVES = nested({"healthy": None, "ill": {"miner": None, "fungal": ["rust", "phoma"]}})


def drawn(tree, count, seed=0, noise=3.0):
    labels = [tree.classes[row % len(tree.classes)] for row in range(count)]
    return clusters(tree, [[label] for label in labels], noise=noise, seed=seed), labels


def trained(tree, folder, **settings):
    x, labels = drawn(tree, 900)
    return train({"x": x, "labels": labels, "split": ["train", "val", "test"] * 300}, folder, ARRAYS, tree, **settings)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """On classes that overlap, so that it makes mistakes."""
    return trained(orchard(), tmp_path_factory.mktemp("orchard"))


@pytest.fixture(scope="module")
def graph_run(tmp_path_factory):
    return trained(diseases(), tmp_path_factory.mktemp("diseases"))


@pytest.fixture(scope="module")
def leaves_run(tmp_path_factory):
    """No leaf in training has both miner and phoma."""
    sets = [["healthy"], ["miner"], ["rust"], ["phoma"], ["miner", "rust"], ["rust", "phoma"]] * 50
    return train((clusters(LEAVES, sets), sets), tmp_path_factory.mktemp("leaves"), ARRAYS, LEAVES)


def believing(run, **odds):
    """A copy that gives every input these class probabilities, and has no opinion on familiarity."""
    run = hastcw.load(run.folder)
    learner, run.fitted.calibration = run.model.learner, None
    learner.temperature.fill_(1)
    learner.classifier.log_weight.data.fill_(-torch.inf)
    own = {id_: np.log(odds.get(id_.replace(" ", "_"), 1e-9)) for id_ in run.tree.classes}
    learner.classifier.bias.data.copy_(torch.tensor([own.get(id_, 0) for id_ in run.tree.axes]))
    return run


@pytest.mark.parametrize("name", ["solved_run", "head_run", "inside_run"])
def test_a_photo_gets_the_same_answer_as_a_file_an_image_or_pixels(name, request):
    run = request.getfixturevalue(name)
    predictions = run.predict(run.latents.paths)
    assert [prediction.predicted for prediction in predictions] == list(run.latents.predicted)
    np.testing.assert_allclose([one.familiarity for one in predictions], run.latents.familiarity, atol=0.06)
    image = Image.open(run.latents.paths[0])
    for answer in run.predict([image, np.asarray(image)]):
        assert answer.probability == pytest.approx(predictions[0].probability, abs=1e-4)


@pytest.mark.filterwarnings("ignore:This model cannot tell")
def test_answers_in_text(run):
    run = believing(run, Fuji=0.26, Melrose=0.24, Anjou=0.1, Bosc=0.1, Snake_Weed=0.29, Parkinsonia=0.01)

    def text(**options):
        return str(run.predict(np.ones(24), **options)[0])

    others = "  (Snake Weed 0.29, Fuji 0.26, Melrose 0.24)"
    assert text() == "Weed 0.30 > Snake Weed 0.29"
    assert text(least_cost=True) == "Fruit 0.70 > Apple 0.50 > Fuji 0.26" + others
    assert text(confidence=0.45) == "Fruit 0.70 > Apple 0.50" + others
    assert text(confidence=0.9) == "unsure" + others
    assert text(given="fruit", given_not=["Fuji", "Bosc"]) == "Fruit 1.00 > Apple 0.71 > Melrose 0.71"
    assert text(evidence=True, confidence=0.45).endswith("runner-up, Snake Weed: Weed +0.00, Snake Weed -1.24")
    assert text(evidence=True).splitlines()[1] == (
        "  evidence: Weed +0.00, Snake Weed -1.24; for the runner-up, Fuji: Fruit +0.00, Apple +0.00, Fuji -1.35"
    )


@pytest.mark.parametrize("name", ["run", "graph_run"])
def test_the_printed_evidence_and_the_tree_file_alone_give_the_probabilities(name, request, tmp_path, capsys):
    run = request.getfixturevalue(name)
    np.savez(tmp_path / "new.npz", x=drawn(run.tree, 12, seed=1)[0])
    main(["predict", str(run.folder), str(tmp_path / "new.npz"), "--evidence", "--json"])
    saved = json.loads((run.folder / "tree.json").read_text())
    parents, classes = {one["id"]: one["parents"] for one in saved["concepts"]}, list(saved["labels"].values())

    def line(id_):
        return {id_}.union(*map(line, parents[id_]))

    answers = json.loads(capsys.readouterr().out)
    assert [answer["image"] for answer in answers] == list(map(str, range(12)))
    for answer in answers:
        rebuilt = softmax([sum(answer["evidence"][id_] for id_ in line(one)) for one in classes])
        assert answer["probability"] == pytest.approx(rebuilt.max(), abs=1e-5)
        assert {one["id"] for one in answer["concepts"]} == line(classes[rebuilt.argmax()])


def test_two_givens_across_a_graph_leave_one_class(graph_run):
    answers = graph_run.predict(drawn(diseases(), 8)[0], given=["Tomato", "Mould"])
    assert {(answer.predicted, answer.probability) for answer in answers} == {("Tomato Mould", 1)}


def test_accuracy_given_a_level_is_that_of_asking_with_each_true_concept(run):
    x, labels = (part[2::3] for part in drawn(orchard(), 900))
    tops = np.array([orchard().lineage(label)[0].id for label in labels])
    right = [
        answer.predicted == label
        for top in ("Fruit", "Weed")
        for answer, label in zip(run.predict(x[tops == top], given=top), np.array(labels)[tops == top], strict=True)
    ]
    scores = run.score()
    assert scores["accuracy_given_level_1"] == pytest.approx(np.mean(right))
    assert scores["accuracy_given_level_1"] > scores["top1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"given": ["Apple", "Pear"]}, "contradiction.*all of Apple, Pear"),
        ({"given": "Fuji", "given_not": "Fruit"}, "contradiction.*under Fuji and lies outside Fruit"),
        ({"given_not": ["Fruit", "Weed"]}, "contradiction"),
        ({"given": "Aple"}, "did you mean.*Apple"),
        ({"confidence": 90}, "at most 1"),
        ({"guarantee": 90}, "below 1"),
        ({"guarantee": 0.999}, "at least 4,603 independent.*calibrated on 300"),
        ({"guarantee": 0.9, "least_cost": True}, "not both"),
    ],
)
def test_a_question_with_no_answer_is_refused(run, options, cause):
    with pytest.raises(HastcwError, match=cause):
        run.predict(np.ones(24), **options)


def test_rows_of_another_width_are_refused(run):
    with pytest.raises(HastcwError, match="24 features, but these have 23"):
        run.predict(np.ones((2, 23)))


@pytest.mark.parametrize("name", ["run", "graph_run"])
def test_a_guarantee_holds_on_new_samples_where_the_plain_answers_fall_short(name, request):
    run = request.getfixturevalue(name)
    x, labels = drawn(run.tree, 1500, seed=2)

    def true(answers):
        lines = (run.tree.membership.concepts_of(at) for at in run.tree.positions(labels))
        pairs = zip(answers, lines, strict=True)
        return np.mean([{step.id for step in one.concepts} <= {run.tree.ids[at] for at in line} for one, line in pairs])

    backed_off = run.predict(x, guarantee=0.95)
    assert true(run.predict(x)) < 0.93
    assert 0.95 <= true(backed_off) < 0.998
    assert np.mean([one.predicted in run.tree.classes for one in backed_off]) > 0.2


def test_a_threshold_falls_short_for_one_held_out_set_in_a_hundred():
    """With uniform thresholds, the share of true answers at a threshold is that threshold."""
    draws, none = np.sort(np.random.default_rng(0).random((2000, 200))), np.empty(0)
    reached = np.array([Calibration(none, none, draw, np.array(200)).threshold(0.9) for draw in draws])
    assert 0.002 < np.mean(reached < 0.9) < 0.015


def test_strangers_are_flagged_and_ordinary_samples_seldom(run):
    ordinary = run.predict(drawn(orchard(), 700, seed=3)[0])
    assert 0.02 < np.mean([one.unfamiliar for one in ordinary]) < 0.09
    stranger = run.predict(np.zeros(24))[0]
    assert (stranger.unfamiliar, stranger.familiarity) == (True, 0)
    assert str(stranger).startswith("unfamiliar")
    assert stranger.predicted in run.tree.classes


def test_the_nearest_training_samples_are_those_with_the_highest_cosine(run):
    (x, labels), new = drawn(orchard(), 900), drawn(orchard(), 1, seed=4)[0]
    cosines = cosine_similarity(new, x[::3])[0]
    rows = np.argsort(-cosines)[:2]
    nearest = run.predict(new, nearest=2)[0].nearest
    assert [(one.path, one.label) for one in nearest] == [(str(3 * row), labels[3 * row]) for row in rows]
    assert [one.similarity for one in nearest] == pytest.approx(cosines[rows], abs=1e-3)


def test_what_was_calibrated_on_the_test_split_is_not_scored_on_it(tmp_path):
    x, labels = drawn(orchard(), 140)
    run = train({"x": x, "labels": labels, "split": ["train", "test"] * 70}, tmp_path, ARRAYS, epochs=1)
    assert run.latents.guaranteed is run.latents.unfamiliar is None
    assert run.predict(x[0])[0].familiarity > 0.05


def test_a_run_of_format_1_says_what_it_lacks(tmp_path):
    picture = make.photos(tmp_path / "photos") / "train/Fruit/Apple/Fuji/0.ppm"
    run = hastcw.load(HERE / "format-1/head-tree")
    with pytest.warns(HastcwWarning, match="Train it again"):
        assert run.predict(picture)[0].familiarity is None
    for options, cause in ({"guarantee": 0.9}, "Train it again"), ({"evidence": True}, "free classifier"):
        with pytest.raises(HastcwError, match=cause):
            run.predict(picture, **options)


def test_a_combination_that_training_never_saw_is_predicted_and_scored(leaves_run):
    new = clusters(LEAVES, [["miner", "phoma"]] * 200, seed=1)
    answers = leaves_run.predict(new)
    right = [one.predicted == "miner|phoma" for one in answers]
    answer = answers[right.index(True)]
    assert [step.id for step in answer.concepts] == ["ill", "miner", "fungal", "phoma"]
    assert leaves_run.embed((new, ["phoma|miner"] * 200)).score(leaves_run.tree)["top1"] == np.mean(right) > 0.5


def test_several_labels_may_be_given_together_and_ruled_out(leaves_run):
    x = clusters(LEAVES, [["rust"]], seed=1)
    answer = leaves_run.predict(x, given=["miner", "fungal"], given_not="rust")[0]
    assert answer.predicted == "miner|phoma"
    with pytest.raises(HastcwError, match="contradiction"):
        leaves_run.predict(x, given="fungal", given_not=["rust", "phoma"])


def test_ruling_out_all_the_labels_of_a_concept_rules_it_out(leaves_run):
    answer = leaves_run.predict(clusters(LEAVES, [["miner", "rust"]]), given_not=["rust", "phoma"])[0]
    assert [step.id for step in answer.concepts] == ["ill", "miner"]


def test_a_sure_none_of_these_is_an_answer_and_labels_may_be_numbers(tmp_path):
    tree, sets = nested(["3", "4"]), [["3"], ["4"], []] * 50
    run = train((clusters(tree, sets), [list(map(int, own)) for own in sets]), tmp_path, ARRAYS)
    blank = clusters(tree, [[]], seed=1)
    assert [run.predict(blank, confidence=sure)[0].predicted for sure in (0.6, 1)] == ["", None]
    assert run.predict(blank, guarantee=0.7)[0].predicted == ""
    assert run.predict(blank, given=3, given_not=None)[0].predicted == "3"
    assert run.predict(blank, least_cost={4: 1e30})[0].predicted == "4"


def test_costs_on_the_command_line(run, tmp_path, capsys):
    np.savez(tmp_path / "new.npz", x=drawn(orchard(), 7)[0])
    main(["predict", str(run.folder), "--cost", "weed as fruit=1e12", str(tmp_path / "new.npz"), "--json"])
    assert {answer["path"][0]["id"] for answer in json.loads(capsys.readouterr().out)} == {"Weed"}


@pytest.mark.parametrize("name", ["graph_run", "leaves_run"])
def test_an_exported_model_of_arrays_gives_the_probabilities_that_are_shown(name, request, tmp_path):
    run, notes = request.getfixturevalue(name), {"hastcw.json": ""}
    run.export(tmp_path / "model.pt2")
    x = drawn(run.tree, 5)[0]
    exported = torch.export.load(tmp_path / "model.pt2", extra_files=notes).module()(torch.from_numpy(x))[0]
    columns = json.loads(notes["hastcw.json"])["classes"]
    for row, answer in zip(exported.tolist(), run.predict(x), strict=True):
        for step in answer.candidates:
            assert row[columns.index(step.id)] == pytest.approx(step.probability, abs=1e-5)
