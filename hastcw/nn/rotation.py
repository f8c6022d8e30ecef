"""Two solvers for the alignment: maximise tr(QᵀM) over orthogonal Q (C, C), for targets M (C, C)."""

import torch
from torch import Tensor


def nearest_orthogonal(matrix: Tensor) -> Tensor:
    """UVᵀ, from the singular value decomposition of the matrix."""
    left, _, right = torch.linalg.svd(matrix)
    return left @ right


def procrustes(rotation: Tensor, targets: Tensor) -> Tensor:
    """The exact maximum. Many Q reach it when M is rank-deficient, and a faint pull picks the one nearest the old."""
    pull = 1e-5 * targets.double().norm() + 1e-30
    return nearest_orthogonal(targets.double() + pull * rotation.double()).to(rotation.dtype)


def cayley_step(rotation: Tensor, targets: Tensor, step_size: float | None = None) -> Tensor:
    """Q′ = (I + ηA/2)⁻¹ (I − ηA/2) Q (Eq. 4), with A = GQᵀ − QGᵀ (Eq. 5) and the gradient G = −M.

    Unless `step_size` gives η, a curvilinear search finds it: η is halved, from too long a step, until tr(QᵀM) gains a
    fair share of what its slope ‖A‖² / 2 promises (Armijo's rule). If no step does, Q stays.
    """
    skew = rotation @ targets.T - targets @ rotation.T
    identity = torch.eye(len(rotation), dtype=rotation.dtype, device=rotation.device)

    def turned(eta: float) -> Tensor:
        return torch.linalg.solve(identity + eta / 2 * skew, (identity - eta / 2 * skew) @ rotation)

    if step_size is not None:
        return turned(step_size)
    slope = float(skew.square().sum()) / 2
    if slope > 0:
        longest = 16 / float(torch.linalg.matrix_norm(targets, 2))
        for eta in (longest / 2**halvings for halvings in range(12)):
            candidate = turned(eta)
            if ((candidate - rotation) * targets).sum() >= 0.3 * eta * slope:
                return candidate
    return rotation
