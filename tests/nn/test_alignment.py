import copy

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, HastcwError, convert, recalibrate, record
from hastcw.nn.alignment import (
    alignment_targets,
    cayley_step,
    concept_images,
    concept_means,
    own_targets,
    procrustes,
    spread,
    wide_targets,
)
from tests.nn import paper
from tests.nn.samples import clusters, labelled_graphs, rotation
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


@pytest.mark.parametrize(("targets", "children_too"), [(alignment_targets, True), (own_targets, False)])
@given(labelled=labelled_graphs(), channels=st.integers(1, 16))
def test_the_trace_with_the_targets_is_equation_2(targets, children_too, labelled, channels):
    tree, ids = labelled
    labels, z, q = tree.index(ids), torch.randn(len(ids), channels).double(), rotation(channels, torch.float64)
    sums = z.new_zeros(len(tree.membership), channels).index_add(0, labels, z)
    means, _ = concept_means(sums, labels.bincount(minlength=len(sums)).double(), tree)
    assert_close(torch.trace(q.T @ targets(means, tree)), paper.alignment_objective(tree, z, ids, q, children_too))


@given(labelled=labelled_graphs(min_size=2), targets=st.sampled_from(["hierarchical", "own", "wide"]))
def test_on_any_graph_a_converted_model_is_aligned_and_keeps_its_answers(labelled, targets):
    (tree, ids), model = labelled, nn.Sequential(nn.BatchNorm1d(16)).double().eval()
    z = torch.randn(len(ids), 16).double()
    converted = convert(model, tree, layers=["0"], batches=[z])
    Aligner(converted, tree, targets=targets).align([(z, tree.index(ids))])
    assert_close(converted(z), model(z))

    # An axis with no samples stays put, so the best Q is that of the other axes.
    q, whitened = converted[0].whitening.rotation, paper.whiten(z, torch.eye(16), 1)
    empty = [at for at, id_ in enumerate(tree.axes) if not any(paper.is_under(tree, own, id_) for own in ids)]
    assert_close(q[:, empty], torch.eye(16).double()[:, empty])
    if targets != "wide":
        q, free = q.clone().requires_grad_(), [at for at in range(16) if at not in empty]
        reached = paper.alignment_objective(tree, whitened, ids, q, targets != "own") + 0 * q.sum()
        (m,) = torch.autograd.grad(reached, q)
        best = torch.linalg.svdvals(m[free][:, free]).sum() + m[empty, empty].sum()
        assert reached.item() == pytest.approx(best.item(), abs=1e-4)


@given(labelled=labelled_graphs(), most=st.integers(1, 3))
def test_concept_images_count_each_combination_as_a_class(labelled, most):
    labels = labelled[0].index(labelled[1])
    assert torch.equal(labels[concept_images(labels, labelled[0], most)].bincount(), labels.bincount().clamp_max(most))


def test_spread_is_the_indicators_deviation_over_its_mean():
    # The deviations are 0.5, 0.4 and 0.3.
    assert_close(spread(torch.tensor([0.5, 0.2, 0.9])), torch.tensor([1.25, 1, 0.75]))


def test_wide_targets_are_unit_means_weighted_by_the_squared_spread():
    means = torch.tensor([[3.0, 4, 0, 0], [0, 0, 7, 0], [0, -2, 0, 0]])
    expected = torch.tensor([[0.6, 0.8, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 0]]).T
    expected = expected * torch.tensor([1.25, 1, 0.75, 0]) ** 2 + 0.01 * torch.eye(4)
    assert_close(wide_targets(means, torch.tensor([0.5, 0.2, 0.1]), nested(["a", "b", "c"]), torch.eye(4)), expected)


def random_targets(channels, concepts):
    return torch.randn(channels, channels, dtype=torch.float64) * (torch.arange(channels) < concepts)


def test_equations_4_and_5_match_a_loop():
    q, m = rotation(5, torch.float64), random_targets(5, 3)
    assert_close(cayley_step(q, m, step_size=0.3), paper.cayley(q, -m, 0.3))


def test_procrustes_matches_scipy():
    m = random_targets(6, 6)
    expected, _ = scipy.linalg.orthogonal_procrustes(np.eye(6), m.numpy())
    assert_close(procrustes(rotation(6, torch.float64), m), torch.tensor(expected), atol=1e-3, rtol=0)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("concepts", [1, 5, 11])
def test_cayley_steps_climb_to_the_trace_that_procrustes_reaches(concepts, scale):
    q, m = rotation(12, torch.float64), scale * random_targets(12, concepts)
    best = float(torch.trace(procrustes(q, m).T @ m))
    assert best == pytest.approx(float(torch.linalg.svdvals(m).sum()))
    traces = []
    for _ in range(150):
        q = cayley_step(q, m)
        traces.append(float(torch.trace(q.T @ m)))
    assert np.diff(traces).min() >= -1e-12 * scale
    assert traces[-1] == pytest.approx(best, rel=1e-4)
    assert_close(q.T @ q, torch.eye(12).double())


@pytest.mark.parametrize("solver", [cayley_step, procrustes])
def test_a_rotation_that_is_best_already_stays(solver):
    q = rotation(6, torch.float64)
    assert_close(solver(q, torch.zeros_like(q)), q)
    assert_close(solver(q, q * (torch.arange(6) < 2)), q)
