import pytest

from hastcw.explain.verdict import do_the_data_support, does_it_follow, is_it_good
from hastcw.metrics.scores import ConceptScores, Scores
from tests.explain.studies import answered, made_up
from tests.trees import nested, orchard

LETTERS = nested(list("abcdefghij"))


def _scored(**pairs):
    study = made_up(orchard(), ["Fuji", "Bosc"] * 100)
    study.scores = Scores()
    for key in "axis_auc", "cpcc", "brother_cousin":
        study.scores[key], study.scores[f"{key}_shuffled"] = pairs.get(key, (None, None))
    return study


def _each_class(right, wrong):
    pairs = zip("abcdefghij", "bcdefghija", strict=True)
    return {pair: count for own, other in pairs for pair, count in [((own, own), right), ((own, other), wrong)]}


@pytest.mark.parametrize(
    ("right", "words"), [(95, "Yes."), (70, "Fairly good."), (20, "No: it is wrong far too often.")]
)
def test_accuracy_is_judged_against_chance(right, words):
    assert is_it_good(answered(LETTERS, _each_class(right, 100 - right))).words == words


def test_a_yes_names_the_classes_that_it_does_not_hold_for():
    answer = is_it_good(answered(LETTERS, _each_class(100, 0) | {("c", "c"): 30, ("c", "d"): 70}))
    assert answer.words == "Yes on the whole, but not for 1 of the 10 classes."
    assert answer.remarks == ["Recognised less than half of the time: c."]


def test_a_name_that_could_pass_for_two_is_quoted():
    counts = {("Oats", "Oats"): 400, ("Rye", "Rye"): 400, ("Peas, dry", "Rye"): 9, ("Rice", "Rye"): 9}
    answer = is_it_good(answered(nested(["Oats", "Rye", "Peas, dry", "Rice"]), counts))
    assert "Recognised less than half of the time: “Peas, dry”, Rice." in answer.remarks


def test_top1_is_said_to_flatter_where_only_the_large_class_is_easy():
    counts = {("a", "a"): 900} | {(own, given): 5 for own in "bcdefghij" for given in (own, "a")}
    answer = is_it_good(answered(LETTERS, counts))
    assert not answer.words.startswith("Yes")
    assert "The accuracy of 95% flatters" in answer.remarks[0]
    assert "a alone is 91% of the samples. Averaged with each class counted once, it is 55%." in answer.remarks[0]


@pytest.mark.parametrize(("right", "wrong", "settled"), [(1, 0, False), (5, 1, False), (100, 0, True), (95, 5, True)])
def test_few_samples_leave_the_verdict_open(right, wrong, settled):
    assert (is_it_good(answered(LETTERS, _each_class(right, wrong))).remarks == []) == settled


@pytest.mark.parametrize(
    ("auc", "cpcc", "brother", "words"),
    [
        (0.98, 0.94, 0.94, "Yes, in both its axes and its distances."),
        (0.97, 0.18, 0.66, "Its axes do; its distances do not."),
        (0.98, 0.93, 0.57, "Its axes do; its distances do not."),
        (0.49, 0.94, 0.94, "Its axes do not; its distances do."),
        (0.48, 0.1, 0.5, "No: neither its axes nor its distances do."),
    ],
)
def test_axes_and_distances_are_judged_apart(auc, cpcc, brother, words):
    assert does_it_follow(_scored(axis_auc=(auc, 0.5), cpcc=(cpcc, 0), brother_cousin=(brother, 0.5))).words == words


@pytest.mark.parametrize(("cpcc", "words"), [(0.94, "Its distances do."), (0.3, "Its distances partly do.")])
def test_a_score_that_was_trained_on_is_graded_with_no_chance_level_and_proves_nothing(cpcc, words):
    answer = does_it_follow(_scored(cpcc=(cpcc, None)))
    assert answer.words == words
    assert answer.remarks[0].startswith("A model follows any tree that it is trained on")
    assert does_it_follow(_scored(cpcc=(cpcc, 0))).remarks == []


@pytest.mark.parametrize(
    ("p_value", "interval", "words", "effect"),
    [
        (0.05, (0.01, 0.03), "Yes", "raises"),
        (0.06, (-0.03, -0.01), "No", "lowers"),
        (None, (0.0001, 0.03), "This was not tested.", "makes no clear difference to"),
    ],
)
def test_support_goes_by_its_test_and_the_gain_by_its_interval(p_value, interval, words, effect):
    study = _scored()
    study.scores.update(support_p=p_value, top1_gain=sum(interval) / 2)
    study.scores["top1_gain_low"], study.scores["top1_gain_high"] = interval
    answer = do_the_data_support(study)
    assert answer.words.split(":")[0] == words
    assert answer.remarks[-1] == f"Knowing the tree {effect} the model's accuracy."


def test_the_exceptions_are_named_for_what_is_said_to_hold():
    study = _scored(axis_auc=(0.98, 0.5), cpcc=(0.1, 0))
    study.scores.concepts = [
        ConceptScores(name, name, 1, 9, 0.1, auc, None, 0.1, None, None, None, None)
        for name, auc in [("Fuji", 0.7), ("Gala", 0.8), ("Bosc", 0.55)]
    ]
    assert does_it_follow(study).remarks == ["Except in 2 of the 3 concepts: Bosc, Fuji."]


def test_a_score_that_cannot_be_measured_is_not_judged():
    assert does_it_follow(_scored(axis_auc=(0.98, 0.5))).words == "Its axes do."


def test_several_labels_are_judged_by_f1_and_not_by_the_whole_set():
    """Each answer has one label too many, so none is wholly right, and each label's F1 is 8/9."""
    sets = [("abcdefghij" * 2)[start : start + 5] for start in range(10)]
    study = answered(LETTERS, {("|".join(five[:4]), "|".join(five)): 20 for five in sets})
    assert (is_it_good(study).words, is_it_good(study).keys) == ("Yes.", ["macro_f1", "top1"])
