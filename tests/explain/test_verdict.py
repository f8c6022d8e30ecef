import pytest

from hastcw.explain.verdict import complaint, does_it_respect, is_it_good
from hastcw.metrics.scores import ConceptScores, Scores


def _scores(**pairs):
    scores = Scores()
    for key in "top1", "macro_f1", "mistake_severity", "axis_auc", "cpcc", "brother_cousin":
        scores[key], scores[f"{key}_shuffled"] = pairs.get(key, (None, None))
        scores.reasons[key] = "there are no cousins"
    return scores


@pytest.mark.parametrize(("top1", "word"), [((0.95, 0.1), "Yes"), ((0.7, 0.01), "Fairly"), ((0.91, 0.9), "No")])
def test_accuracy_is_judged_against_chance(top1, word):
    assert is_it_good(_scores(top1=top1), "photo").words.startswith(word)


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
    assert (
        does_it_respect(_scores(axis_auc=(auc, 0.5), cpcc=(cpcc, 0), brother_cousin=(brother, 0.5)), "photo").words
        == words
    )


def test_a_score_that_cannot_be_measured_gives_its_reason():
    answer = does_it_respect(_scores(axis_auc=(0.98, 0.5)), "photo")
    assert (answer.words, answer.headlines[0].value, answer.headlines[0].chance) == ("Its axes do.", "98.0%", "50.0%")
    assert "there are no cousins" in answer.headlines[2].words


def test_a_complaint_names_the_worst_fault_first_and_nothing_that_is_fine():
    row = ConceptScores("a", "Anjou", 3, 20, 0.7, 0.99, None, 0.95, 0.55, None, "Fuji", "Bosc")
    assert complaint(row, "photo") == (
        "It lies nearer a brother than a cousin only 55% of the time. "
        "70% of its photos are recognised, and it is most often taken for Bosc."
    )


def test_several_labels_are_judged_by_f1_and_not_by_the_whole_set():
    assert is_it_good(_scores(top1=(0.1, 0), macro_f1=(0.9, 0.2)), "sample", several_labels=True).words == "Yes."
