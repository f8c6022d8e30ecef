import numpy as np
import pytest
import scipy.linalg
import torch
from torch.testing import assert_close

from hastcw.nn.rotation import cayley_step, procrustes
from tests.nn import paper
from tests.nn.samples import rotation


def targets(channels, concepts):
    return torch.randn(channels, channels, dtype=torch.float64) * (torch.arange(channels) < concepts)


def test_equations_4_and_5_match_a_loop():
    q, m = rotation(5, torch.float64), targets(5, 3)
    assert_close(cayley_step(q, m, step_size=0.3), paper.cayley(q, -m, 0.3))


def test_procrustes_matches_scipy():
    m = targets(6, 6)
    expected, _ = scipy.linalg.orthogonal_procrustes(np.eye(6), m.numpy())
    assert_close(procrustes(rotation(6, torch.float64), m), torch.tensor(expected), atol=1e-3, rtol=0)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("concepts", [1, 5, 11])
def test_cayley_steps_climb_to_the_trace_that_procrustes_reaches(concepts, scale):
    q, m = rotation(12, torch.float64), scale * targets(12, concepts)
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
