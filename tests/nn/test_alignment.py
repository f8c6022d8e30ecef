import copy

import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, HastcwError, recalibrate, record
from hastcw.nn.alignment import concept_images
from tests.nn import paper
from tests.nn.samples import clusters, rotation
from tests.trees import nested, orchard

TREE = orchard()


@pytest.fixture
def batch():
    return clusters(TREE, 16)


@pytest.fixture
def layer(batch):
    layer = ConceptWhitening(16, TREE, shrinkage=0.1)
    layer.set_rotation(rotation(16))
    recalibrate(layer, [batch])
    return layer


@pytest.mark.parametrize(("solver", "rounds"), [("procrustes", 1), ("cayley", 60)])
@pytest.mark.parametrize("targets", ["hierarchical", "own"])
def test_both_solvers_reach_the_maximum_of_equation_2(layer, batch, targets, solver, rounds):
    aligner = Aligner(layer, TREE, targets=targets, solver=solver)
    for _ in range(rounds):
        aligner.align([batch])
    q, ids = layer.rotation.double().requires_grad_(), [TREE.ids[label] for label in batch[1]]
    reached = paper.alignment_objective(TREE, paper.whiten(batch[0], torch.eye(16), 0.1), ids, q, targets != "own")
    # The objective is linear in Q, so its maximum over rotations is the sum of its gradient's singular values.
    best = torch.linalg.svdvals(torch.autograd.grad(reached, q)[0]).sum()
    assert reached.item() == pytest.approx(best.item(), rel=1e-4)


@pytest.mark.parametrize(
    ("targets", "concepts"), [("hierarchical", TREE.classes), ("own", TREE.classes), ("wide", TREE.axes)]
)
def test_an_axis_picks_out_the_images_under_its_concept(layer, batch, targets, concepts):
    """A parent's mean is a mix of its children's, and only the wide targets keep it from losing to them."""
    Aligner(layer, TREE, targets=targets).align([batch])
    z = layer.eval()(batch[0])
    for concept in concepts:
        under = [paper.is_under(TREE, TREE.ids[label], concept) for label in batch[1]]
        assert roc_auc_score(under, z[:, TREE.axes.index(concept)]) > 0.9


def test_q_turns_on_every_thirtieth_step_only(layer, batch):
    aligner, turned = Aligner(layer, TREE, solver="cayley"), []
    for step in range(1, 62):
        before = layer.rotation.clone()
        assert aligner.step([batch]) != torch.equal(layer.rotation, before)
        turned += [step] * (not torch.equal(layer.rotation, before))
    assert turned == [30, 60]


def test_alignment_changes_nothing_but_q(layer, batch):
    state = copy.deepcopy(layer.state_dict())
    Aligner(layer, TREE).align([batch])
    assert [key for key, value in layer.state_dict().items() if not torch.equal(value, state[key])] == ["rotation"]
    assert layer.training


def test_observing_batches_equals_a_pass_over_them(layer, batch):
    other = copy.deepcopy(layer).eval()
    Aligner(layer, TREE).align([batch])
    aligner = Aligner(other, TREE)
    for inputs, labels in zip(batch[0].split(9), batch[1].split(9), strict=True):
        with record(other) as seen:
            other(inputs)
        aligner.observe(seen, labels)
    aligner.update()
    assert_close(other(batch[0])[:, :11], layer.eval()(batch[0])[:, :11], atol=0.01, rtol=0)


def test_a_concept_without_images_keeps_its_axis(layer, batch):
    mango, before = TREE.axes.index("Mango"), layer.rotation.clone()
    kept = batch[1] != TREE.ids.index("Mango")
    Aligner(layer, TREE).align([(batch[0][kept], batch[1][kept])])
    assert_close(layer.rotation[:, mango], before[:, mango])


def test_a_second_bare_layer_is_aligned_to_what_the_turned_first_gives_it(batch):
    model = nn.Sequential(ConceptWhitening(16, TREE), nn.Linear(16, 16), nn.Tanh(), ConceptWhitening(16, TREE)).eval()
    recalibrate(model, [batch])
    Aligner(model, TREE).align(iter([batch]))
    alone, inputs = ConceptWhitening(16, TREE).eval(), model[:3](batch[0]).detach()
    recalibrate(alone, [inputs])
    Aligner(alone, TREE).align([(inputs, batch[1])])
    assert_close(model(batch[0]), alone(inputs), atol=0.01, rtol=0)


def test_concept_images_are_up_to_64_of_each_class():
    labels = torch.tensor([4] * 100 + [5] * 3 + [9] * 64)
    chosen = concept_images(labels, TREE)
    assert len(set(chosen.tolist())) == len(chosen)
    assert labels[chosen].bincount()[[4, 5, 9]].tolist() == [64, 3, 64]


def test_all_bad_settings_are_refused_together(layer):
    with pytest.raises(HastcwError, match=r"(?s)targets is 'x'.*solver is 'y'.*every is 0.*another tree"):
        Aligner(layer, nested(["a", "b"]), targets="x", solver="y", every=0)


def test_a_model_without_a_concept_layer_is_refused():
    with pytest.raises(HastcwError, match="the copy that convert returns"):
        Aligner(nn.Linear(2, 2), TREE)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no images"),
        ([(torch.full((2, 16), torch.nan), torch.arange(2))], "not finite"),
        ([torch.randn(2, 16)], r"\(inputs, labels\)"),
        ([(torch.randn(2, 16), ["Fuji", "Bosc"])], r"tree\.index"),
    ],
)
def test_bad_batches_are_refused_and_q_stays(layer, batches, message):
    before = layer.rotation.clone()
    with pytest.raises(HastcwError, match=message):
        Aligner(layer, TREE).align(batches)
    assert torch.equal(layer.rotation, before)
