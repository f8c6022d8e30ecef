"""Texts, through a frozen model of sentences."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hastcw.data.columns import ColumnSpecs
from hastcw.data.reading import read_inputs
from hastcw.data.samples import Samples, text_digest
from hastcw.encoders.cache import cached_rows
from hastcw.encoders.encoder import SHARPNESS, Encoder, Rows
from hastcw.encoders.hub import weights_digest
from hastcw.encoders.sentence_model import SentenceModel
from hastcw.encoders.wording import concept_vectors
from hastcw.graph.tree import ConceptTree
from hastcw.nn.distributed import is_shared
from hastcw.nn.precision import autocast, is_mixed
from hastcw.terminal import track

_TEXTS = 1024
"""So many are sorted by their tokens, and then saved together."""
_CPU_TOKENS, _ACCELERATOR_TOKENS = 768, 32_768
"""In a batch. On a CPU, a larger one overflows the caches."""


class TextEncoder(Encoder):
    """Features are of unit length. A text that is longer than the model's window gets the mean over its parts."""

    def __init__(self, model: SentenceModel) -> None:
        self.model = model

    @cached_property
    def fingerprint(self) -> str:
        how = self.model.recipe.model_dump_json(exclude={"name", "revision", "config", "precision"})
        return weights_digest(how + self.model.tokenizer_json, self.model)

    @property
    def recipe(self) -> dict[str, Any]:
        return self.model.recipe.model_dump(mode="json")

    def arrays(self) -> dict[str, np.ndarray]:
        return self.model.arrays()

    def read(self, inputs: Any, skip_unreadable: bool = False, columns: ColumnSpecs | None = None) -> Samples:
        return read_inputs(inputs, "texts", columns=columns)

    def encode(self, samples: Samples, *, cached: bool = True) -> Rows:
        samples.check_kind("texts")
        return self.embed(samples.texts, cached=cached)

    def concept_vectors(self, tree: ConceptTree) -> np.ndarray | None:
        return concept_vectors(tree.concepts, lambda texts: SHARPNESS * self.embed(texts)[:])

    def embed(self, texts: Sequence[str], *, cached: bool = True) -> Rows:
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        if cached:
            digests, key = (
                {text: text_digest(text) for text in distinct},
                (self.fingerprint, is_mixed(self._device, self.model.recipe.precision)),
            )
            wanted, order = {digests[text]: text for text in distinct}, [digests[text] for text in texts]
            return cached_rows(wanted, order, self._features, key, shared=is_shared())
        row_of = {text: row for row, text in enumerate(distinct)}
        return torch.cat([*self._features(distinct)]).numpy()[[row_of[text] for text in texts]]

    @property
    def _device(self) -> torch.device:
        return next(self.model.parameters()).device

    @torch.inference_mode()
    def _features(self, texts: list[str]) -> Iterator[Tensor]:
        parts = [texts[start : start + _TEXTS] for start in range(0, len(texts), _TEXTS)]
        for part in track(parts, f"Features of {len(texts):,} texts, by the thousand") if parts[1:] else parts:
            owned = [(row, tokens) for row, windows in enumerate(self.model.windows(part)) for tokens in windows]
            rows, windows = zip(*sorted(owned, key=lambda one: -len(one[1])), strict=True)
            weighted = torch.cat([*self._pooled(windows)]) * torch.tensor([*map(len, windows)])[:, None]
            yield F.normalize(torch.zeros(len(part), weighted.shape[1]).index_add_(0, torch.tensor(rows), weighted))

    def _pooled(self, windows: Sequence[list[int]]) -> Iterator[Tensor]:
        """The longest come first, so a batch holds next to no padding."""
        device, start = self._device, 0
        while start < len(windows):
            width = max(len(windows[start]), 1)
            batch = windows[
                start : start + max((_CPU_TOKENS if device.type == "cpu" else _ACCELERATOR_TOKENS) // width, 1)
            ]
            tokens = torch.tensor([one + [0] * (width - len(one)) for one in batch], device=device)
            mask = torch.arange(width) < torch.tensor([*map(len, batch)]).clamp_min(1)[:, None]
            with autocast(device, self.model.recipe.precision):
                pooled = self.model(tokens, mask.long().to(device))
            yield pooled.cpu()
            start += len(batch)
