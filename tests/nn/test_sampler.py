import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from hastcw import Concept, ConceptTree, HastcwError, TreeBatchSampler
from tests.nn import paper
from tests.nn.samples import labelled_graphs
from tests.trees import nested, orchard


@given(labelled=labelled_graphs(min_size=0, max_size=40), batch_size=st.integers(1, 20))
def test_each_image_comes_once_an_epoch_in_full_batches(labelled, batch_size):
    tree, size = labelled[0], len(labelled[1])
    sampler = TreeBatchSampler(tree.index(labelled[1]), tree, batch_size)
    batches = list(DataLoader(range(size), batch_sampler=sampler, collate_fn=list))
    assert sorted(itertools.chain(*batches)) == list(range(size))
    assert len(batches) == len(sampler)
    assert all(len(batch) == batch_size for batch in batches[:-1])


def test_among_900_classes_most_images_meet_a_brother_and_a_cousin():
    tree = nested({f"{a}": {f"{a}.{b}": [f"{a}.{b}.{c}" for c in range(3)] for b in range(3)} for a in range(100)})
    ids = tree.classes * 4

    def share_of_anchors(batches):
        met = [
            all(
                any(related(tree, ids[j], ids[k]) for k in batch) for related in (paper.are_brothers, paper.are_cousins)
            )
            for batch in batches
            for j in batch
        ]
        return sum(met) / len(met)

    assert share_of_anchors(torch.randperm(len(ids)).view(-1, 16).tolist()) < 0.02
    assert share_of_anchors(TreeBatchSampler(tree.index(ids), tree, 16)) > 0.95


def test_a_class_with_two_parents_meets_its_brothers_under_each():
    # Class i is under the parents i and i + 1, so its brothers are the classes i − 1 and i + 1.
    roots = [Concept(f"p{i}", f"p{i}", None) for i in range(101)]
    leaves = [Concept(f"c{i}", f"c{i}", f"p{i}", (f"p{i}", f"p{i + 1}")) for i in range(100)]
    tree = ConceptTree(roots + leaves, all_parents=True)
    sampler = TreeBatchSampler(tree.index([leaf.id for leaf in leaves]), tree, 100)
    neighbours = {frozenset(pair) for _ in range(40) for pair in itertools.pairwise(next(iter(sampler)))}
    assert neighbours >= {frozenset(pair) for pair in itertools.pairwise(range(100))}


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    labels = torch.arange(99) % 11
    sampler, resumed, other = (TreeBatchSampler(labels, orchard(), 8, seed=seed) for seed in (1, 1, 2))
    first, second = list(sampler), list(sampler)
    resumed.set_epoch(1)
    assert list(resumed) == second != first != list(other)


def test_bad_arguments_are_refused():
    with pytest.raises(HastcwError, match="batch_size is 0"):
        TreeBatchSampler(torch.arange(3), orchard(), 0)
    with pytest.raises(HastcwError, match=r"tree\.index"):
        TreeBatchSampler(["Fuji"], orchard(), 4)
