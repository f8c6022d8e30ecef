"""The half of SigLIP or CLIP that puts a text where the photos that show it lie."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hastcw.data.cache import file_stamp
from hastcw.data.samples import text_digest
from hastcw.encoders.cache import cached_rows
from hastcw.encoders.hub import BUILT_IN_CODE, loading_transformers
from hastcw.terminal import track

PAIRED = "siglip", "clip"
_PROMPT = "a photo of {}."
_BATCH = 16


def caption_vectors(texts: list[str], name: str, revision: str | None, device: torch.device) -> np.ndarray:
    """(texts, width) Their products with a photo's features at unit length are the model's own logits."""

    @torch.inference_mode()
    def embed(captions: list[str]) -> Iterator[Tensor]:
        import transformers

        with loading_transformers(name):
            model = transformers.AutoModel.from_pretrained(name, revision=revision, **BUILT_IN_CODE).float().to(device)
            tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(name, revision=revision)
        # SigLIP was trained on captions padded to its whole length, and pools the last place.
        shape = {"max_length": model.config.text_config.max_position_embeddings, "padding": "max_length"}
        for start in track(range(0, len(captions), _BATCH), f"Embedding {len(captions):,} names and definitions"):
            tokens = tokenizer(captions[start : start + _BATCH], truncation=True, return_tensors="pt", **shape)
            pooled = model.text_model(tokens.input_ids.to(device)).pooler_output
            if hasattr(model, "text_projection"):  # CLIP, whose features we take before its projection
                pooled = F.normalize(model.text_projection(pooled)) @ model.visual_projection.weight
            yield F.normalize(pooled) * model.logit_scale.exp()

    captions = [_PROMPT.format(text.lower().rstrip(".")) for text in texts]
    digests, source = [*map(text_digest, captions)], revision or sorted(map(file_stamp, Path(name).glob("*.*")))
    return cached_rows(dict(zip(digests, captions, strict=True)), digests, embed, ("captions", name, source))[:]
