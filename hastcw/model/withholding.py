"""Keep the held-out latents, which a run stores beside its weights, from giving their samples' features back.

A solved head is linear. With about as many logits as features, least squares inverts it, even from the smallest
probabilities. So the evidence stays with the data's owner, and the probabilities lose their last digits.
"""

from dataclasses import replace

import numpy as np

from hastcw.labels.space import LabelSpace
from hastcw.model.fitted import Fitted

_DIGITS = 3


def withheld(model: Fitted, width: int) -> Fitted:
    """As it is, unless its logits span more than half of the `width` features."""
    space, latents, data = model.head.space, model.latents, model.training_data
    if not (latents and data and len(latents.z)) or len(space.columns) - (not space.multi_label) <= width / 2:
        return model
    assert latents.gain is not None
    under = _truth(latents.labels, space)
    squares = _blurred(np.square(latents.z / latents.gain), under[:, space.first_axis :])
    probabilities = None if latents.probabilities is None else _blurred(latents.probabilities, under)
    z = (latents.gain * np.sqrt(squares)).astype(np.float32)
    return replace(
        model,
        latents=replace(latents, z=z, probabilities=probabilities, evidence=None),
        training_data=replace(data, evidence=latents.evidence),
    )


def _truth(labels: np.ndarray, space: LabelSpace) -> np.ndarray:
    """(N, concepts) Whether each sample falls under each."""
    kinds, numbers = np.unique(labels, return_inverse=True)
    rows = space.rows([space.positions(space.tree.concepts_in(kind) or ()) for kind in kinds])
    return rows.astype(bool).toarray()[numbers]


def _blurred(probabilities: np.ndarray, under: np.ndarray) -> np.ndarray:
    """Rounded. Those that would become 0 or 1 are instead dealt out anew, among the samples on the same side of their
    concept. An axis so ranks its concept's samples above the others just as well, and no value moves by over 0.001.
    """
    random, blurred = np.random.default_rng(0), probabilities.round(_DIGITS)
    for column, exact, inside in zip(blurred.T, probabilities.T, under.T, strict=True):
        for rows in [end & side for end in (column == 0, column == 1) for side in (inside, ~inside)]:
            # Sorted first, so that undoing the seeded shuffle tells nothing of whose they were.
            column[rows] = random.permutation(np.sort(exact[rows]))
    return blurred
