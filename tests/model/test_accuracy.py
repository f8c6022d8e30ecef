import numpy as np
import pandas as pd
import pytest

import hastcw
from hastcw.data.columns import Columns
from hastcw.model.accuracy import mistakes_interval, table_accuracy
from hastcw.model.reviewed import Reviewed
from tests.trees import diseases, orchard

TREE = orchard()


def stated(*parts, tree=TREE, answer="Fuji"):
    """Each part is a count, with the `accepted`, `check` and `label` of so many rows with that answer."""
    rows = [cells for count, *cells in parts for _ in range(count)]
    frame = pd.DataFrame(rows, columns=["accepted", "check", "label"]).assign(predicted=answer)
    frame = frame.assign(probability=1, unfamiliar=0, review=1, level_1="Fruit")
    return table_accuracy(Reviewed.of(frame, "texts", Columns({})), tree, lambda: None)


CHECKED = (45, 1, 1, "Fuji"), (5, 1, 1, "Bosc"), (750, 1, 0, "")


def test_the_estimate_is_worked_out_as_on_paper():
    """A tenth of the 750 accepted rows that nobody saw is 75 mistakes in 1,000."""
    found = stated(*CHECKED, (200, 0, None, "Anjou"))
    assert (found.value, found.rows, found.reviewed, found.checked, found.wrong) == (0.925, 1000, 250, 50, 5)
    assert 0.83 < found.low < 0.86 < 0.96 < found.high < 0.98
    assert "is 92.5% (95% CI 8" in str(found)
    assert "excludes" not in str(found)


def test_rows_that_are_neither_accepted_nor_reviewed_are_left_out_and_counted():
    found = stated(*CHECKED, (200, 0, None, ""))
    assert (found.value, found.rows, found.unfinished) == (1 - 75 / 800, 800, 200)
    assert "excludes 200 rows" in str(found)


def test_mistakes_that_were_spotted_outside_the_sample_are_mended_and_no_evidence():
    found = stated(*CHECKED[:2], (720, 1, 0, ""), (30, 1, 0, "Bosc"))
    assert (found.value, found.checked, found.wrong) == (1 - 45 / 800, 50, 5)


@pytest.mark.parametrize("label", ["", "Apple"])
def test_checks_that_are_left_undone_may_all_have_been_wrong(label):
    found = stated((40, 1, 1, "Fuji"), (10, 1, 1, label), (750, 1, 0, ""))
    assert found.low < 0.75 < found.value == 1
    assert "10 more rows left unchecked" in str(found)


def test_a_coarse_label_or_a_new_class_that_rules_the_answer_out_is_a_mistake():
    assert stated((8, 1, 1, "fuji"), (1, 1, 1, "Pear"), (1, 1, 1, "Apple > Gala"), (90, 1, 0, "")).wrong == 2


def test_an_answer_that_backed_off_is_right_only_if_each_of_its_concepts_is():
    parts = [(1, 1, 1, label) for label in ("Tomato Blight", "Tomato Mould", "Potato Blight", "Tomato", "Potato")]
    found = stated(*parts, (9, 1, 0, ""), tree=diseases(), answer="Tomato|Blight")
    assert (found.checked, found.wrong, found.unchecked) == (4, 3, 1)


@pytest.mark.parametrize(("check", "cause"), [(1, "none of its 9 rows"), (None, "no row is marked")])
def test_with_no_check_there_is_no_statement(check, cause):
    with pytest.raises(hastcw.HastcwError, match=cause):
        stated((9, 1, check, ""), (5, 0, None, "Fuji"))


def test_the_interval_covers_the_truth_about_95_times_in_100():
    random, intervals = np.random.default_rng(0), {}
    mistakes = random.integers(20, 500, 20_000)
    seen = random.hypergeometric(mistakes, 2000 - mistakes, 100)
    intervals = {wrong: mistakes_interval(wrong, 100, 2000) for wrong in np.unique(seen).tolist()}
    low, high = np.array([intervals[wrong] for wrong in seen]).T
    assert 0.94 < ((low <= mistakes) & (mistakes <= high)).mean() < 0.965
