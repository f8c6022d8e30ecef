import numpy as np

from hastcw.model.review_order import at_their_own_share, review_order

FEATURES = np.random.default_rng(0).normal(size=(700, 128)).astype(np.float32)


def test_unlike_rows_go_by_their_risk():
    risks = np.linspace(0, 1, 50)
    assert review_order(risks, FEATURES[:50], np.arange(50)).tolist() == list(range(49, -1, -1))


def test_of_twenty_near_copies_one_comes_first_and_the_rest_after_other_likely_mistakes():
    features, risks = FEATURES.copy(), np.repeat([0.8, 0.6, 0.05], [20, 30, 650])
    features[:20] = features[0] + 0.03 * features[:20]
    order = review_order(risks, features, np.zeros(700, int))
    assert sorted(order) == list(range(700))
    assert order[0] < 20
    assert set(order[1:31]) == set(range(20, 50))


def test_novelty_counts_for_little_in_a_table_with_no_new_kinds_unless_it_is_plain():
    doubtful, stranger = at_their_own_share(np.array([0.5, 0.999, *[0.05] * 300]))[:2]
    assert doubtful < 0.05
    assert stranger > 0.95
    np.testing.assert_allclose(at_their_own_share(np.array([0.5, 0.9, 0.05])), [0.5, 0.9, 0.05])
