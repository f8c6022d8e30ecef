import pytest

import hastcw


def test_every_public_name_leads_to_the_thing_of_that_name():
    assert [getattr(hastcw, name).__name__.removeprefix("hastcw.") for name in hastcw.__all__] == hastcw.__all__


@pytest.mark.parametrize(
    "call",
    [
        lambda tree: hastcw.score([[0.0]], ["a"], tree),
        lambda tree: hastcw.ConceptWhitening(4, tree),
        lambda tree: hastcw.SemanticConstraintLoss(tree),
        lambda tree: hastcw.Aligner(hastcw.ConceptWhitening(4), tree),
        lambda tree: hastcw.TreeBatchSampler([0], tree, 4),
    ],
)
def test_path_in_place_of_a_tree_gets_the_remedy(call):
    with pytest.raises(hastcw.HastcwError, match="load_tree"):
        call("plants.yaml")
