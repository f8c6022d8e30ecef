import re
from pathlib import Path

import pytest
import torch

import hastcw
from hastcw import HastcwError
from tests.tiny import clusters
from tests.trees import diseases, orchard

PAGE = (Path(__file__).parents[2] / "docs" / "own-loop.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"## A concept head.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.parametrize("tree", [orchard(), diseases()], ids=["tree", "graph"])
def test_the_manuals_loop_is_short_and_gives_named_axes_and_tree_distances(tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hastcw.save_tree(tree, "plants.owl")
    names = list(tree.classes) * 15
    x, new = (torch.from_numpy(clusters(tree, [[name] for name in names], seed=seed)) for seed in (0, 1))
    torch.manual_seed(0)
    exec(EXAMPLE, made := {"x": x, "names": names})
    head = made["head"]
    logits, z, _ = head(new)
    scores = hastcw.score(z, names, tree, predicted=[head.columns[at] for at in logits.argmax(1)], axes=head.named_axes)
    assert len(EXAMPLE.splitlines()) <= 20
    assert min(scores["top1"], scores["cpcc"], scores["axis_auc"]) > 0.9


def test_a_label_that_is_no_class_and_a_setting_of_no_head_are_refused():
    head = hastcw.ConceptHead(3, orchard(), hidden=8, dimensions=12)
    with pytest.raises(HastcwError, match="no classes of the tree: Apple"):
        head.loss(head(torch.eye(3)), orchard().index(["Fuji", "Apple", "Bosc"]))
    with pytest.raises(HastcwError, match="epochs"):
        hastcw.ConceptHead(3, orchard(), epochs=3)
