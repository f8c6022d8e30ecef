"""L-BFGS in float32, with a diagonal preconditioner.

SciPy's has no preconditioner and works in float64. On a million weights, its own steps take longer than the loss.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

_MEMORY, _MOST_STEPS, _MOST_TRIALS = 5, 100, 12


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    inverse_curvature: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Descend a positive, convex objective → (value, gradient), until two steps gain less than that share of it.

    >>> minimise(lambda w: (1 + ((w - 3) ** 2).sum(), 2 * (w - 3)), np.zeros(2), np.ones(2), 1e-9).round(3)
    array([3., 3.])
    """
    point, (value, gradient) = start, objective(start)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    values = [np.inf, value]
    for _ in range(_MOST_STEPS):
        step = -_newton_direction(gradient, history, inverse_curvature)
        for _ in range(_MOST_TRIALS):
            new_value, new_gradient = objective(point + step)
            if new_value <= value + 1e-4 * (slope := float(np.vdot(gradient, step))):
                break
            step *= np.clip(slope / (2 * (slope + value - new_value)), 0.1, 0.5).item()  # a parabola's minimum
        else:
            break
        change = new_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        point, value, gradient = point + step, new_value, new_gradient
        values.append(value)
        if values[-3] - value <= tolerance * value:
            break
    return point


def _newton_direction(gradient: np.ndarray, history: deque, inverse_curvature: np.ndarray) -> np.ndarray:
    """The two-loop recursion (Nocedal, 1980)."""
    direction, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(float(np.vdot(step, direction)) / curvature)
        direction -= shares[-1] * change
    direction *= inverse_curvature
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / max(float(np.vdot(change, change * inverse_curvature)), 1e-30)
    for step, change, curvature in history:
        direction += (shares.pop() - float(np.vdot(change, direction)) / curvature) * step
    return direction
