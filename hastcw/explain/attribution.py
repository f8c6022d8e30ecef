"""One input through the model: what each axis adds to the decision, and where in a photo each axis is on."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hastcw.data.decoding import Picture
from hastcw.data.reading import read_inputs
from hastcw.errors import HastcwError
from hastcw.explain.photos import opened
from hastcw.explain.study import Study
from hastcw.models.backbones.backbone import Backbone, token_map
from hastcw.models.networks import Headed

_PATH_MAPS = 3
_PATCHES = 6

Input = Picture | np.ndarray | int
"""A photo, a row of features, or the number of a row in the test split of a run on arrays."""


@dataclass(frozen=True)
class Attribution:
    """For the deepest concept layer, of C channels."""

    predicted: tuple[int, ...]
    """The labels of the answer."""
    probability: float
    z: np.ndarray
    """(C,)"""
    lead: float
    """The predicted class's logit less the mean logit, since adding to all logits decides nothing."""
    shares: np.ndarray
    """(C,) Each channel's activation times the lead's gradient."""
    exact: bool
    """Whether the shares are exact, as under a head's linear classifier, or only first-order."""
    maps: dict[int, np.ndarray]
    """By concept, (h, w): the axis at each place, in the units of `z`."""


def one_input(study: Study, given: Any) -> Input:
    """From anything that `predict` takes, or from the number of a test sample."""
    if isinstance(given, Integral):
        row = study.find_row(given)
        return study.file(row) if study.has_photos else row
    samples = read_inputs(given, features=not study.has_photos)
    if len(samples) > 1:
        raise HastcwError(f"One {study.noun} is explained at a time, and {len(samples):,} were given. Choose one.")
    return samples.inputs[0]


def attribute(study: Study, photo: Input, concepts: Sequence[int] | None = None) -> Attribution:
    """The maps are those of `concepts`, or else of the last concepts on the path to the predicted class."""
    model = study.run.model
    learner, preprocessing = model.learner, model.backbone.preprocessing
    pixels = np.array(preprocessing.square(opened(photo, preprocessing.short_side)))
    image = preprocessing.normalise(pixels[None]).to(learner.temperature.device)

    seen: list[Tensor] = []

    def cut(_: nn.Module, __: object, output: Tensor) -> Tensor:
        seen.append(output.detach().requires_grad_())
        return seen[-1].clone()  # the next module may work in place

    layer = learner.concept_layer([*learner.axes][-1])
    with torch.enable_grad(), layer.register_forward_hook(cut):
        (logits,), (z,), _ = model(image)
        lead = logits.max() - logits.mean()
        (slope,) = torch.autograd.grad(lead, seen[-1])
    activation, slope = (t.detach().movedim(getattr(layer, "channel_dim", 1), 1)[0] for t in (seen[-1], slope))

    predicted = (study.position[study.tree.classes[int(logits.argmax())]],)
    path = [above for above in study.over(predicted) if above in study.column]
    mapped = path[-_PATH_MAPS:] if concepts is None else concepts
    columns = [study.column[concept] for concept in mapped]
    if isinstance(model, Headed):
        maps = _through_head(model, image, columns)
    else:
        maps = list(learner.gain(_as_map(activation).movedim(0, -1)).detach().movedim(-1, 0)[columns])
    return Attribution(
        predicted=predicted,
        probability=float(learner.probabilities(logits.detach()[None]).max()),
        z=z.detach().cpu().numpy(),
        lead=float(lead.detach()),
        shares=(activation * slope).reshape(len(activation), -1).sum(1).cpu().numpy(),
        exact=isinstance(model, Headed),
        maps={concept: found.cpu().numpy() for concept, found in zip(mapped, maps, strict=True)},
    )


def _as_map(activation: Tensor) -> Tensor:
    """(C, h, w) from a map, from a transformer's tokens (C, T), or from a layer that has no places (C,)."""
    return activation if activation.dim() == 3 else token_map(activation.reshape(len(activation), -1).T[None])[0]


def _through_head(model: Headed, image: Tensor, columns: list[int]) -> list[Tensor]:
    """To first order, what each axis would be if the whole photo were like one place: a class activation map."""
    with torch.no_grad():
        features, places = model.backbone(image), model.backbone.feature_map(image)[0]
        if len(places) != features.shape[1]:
            places = _by_covering(model.backbone, image)
    departures = places - places.mean((1, 2), keepdim=True)
    with torch.enable_grad():
        z = model.learner(features.requires_grad_()).z[0]
        slopes = [torch.autograd.grad(z[column], features, retain_graph=True)[0][0] for column in columns]
    return [
        z[c].detach() + torch.einsum("c,chw->hw", slope, departures) for c, slope in zip(columns, slopes, strict=True)
    ]


def _by_covering(backbone: Backbone, image: Tensor) -> Tensor:
    """What covering each patch takes from the features, for a backbone that has more layers after its last map."""
    patch = torch.arange(image.shape[-1], device=image.device) * _PATCHES // image.shape[-1]
    numbers = patch[:, None] * _PATCHES + patch
    covered = torch.cat([backbone(image * (numbers != number)) for number in range(_PATCHES**2)])
    return (_PATCHES**2 * (backbone(image) - covered)).T.unflatten(1, (_PATCHES, _PATCHES))
