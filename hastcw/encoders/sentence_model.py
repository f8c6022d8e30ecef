"""A model of sentences, pooled and prompted as its sentence-transformers files say. None of them can name code."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
import transformers
from pydantic import BaseModel
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from hastcw.encoders.hub import BUILT_IN_CODE, downloaded_revision, loading_transformers, split_revision
from hastcw.errors import HastcwError, listing

Pooling = Literal["cls", "mean", "max", "lasttoken"]
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "mean_sqrt_len_tokens": "mean"}
_ACTIVATIONS = {"Tanh": nn.Tanh, "Identity": nn.Identity}
_E5 = re.compile(r"(?i)(^|[/\\-])e5-(small|base|large)(?!.*instruct)[^/\\]*$")
"""These state their prefix only in their model cards."""


class Recipe(BaseModel):
    """All but the weights and the tokenizer."""

    library: Literal["sentences"] = "sentences"
    name: str
    revision: str | None
    config: dict[str, Any]
    prefix: str
    lower_case: bool
    window: int
    """The tokens that it reads at once."""
    pooling: list[Pooling]
    pools_prefix: bool
    dense: list[tuple[int, int, bool, Literal["Tanh", "Identity"]]]
    """The layers after the pooling: their widths in and out, whether they have a bias, and their activation."""
    precision: str = "float32"


class SentenceModel(nn.Module):
    """Tokens (N, T) and their mask → (N, width)."""

    def __init__(self, recipe: Recipe, network: nn.Module, tokenizer: str) -> None:
        super().__init__()
        self.recipe, self.network, self.tokenizer_json = recipe, network.float(), tokenizer
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.dense = nn.Sequential(
            *(nn.Sequential(nn.Linear(*layer[:3]), _ACTIVATIONS[layer[3]]()) for layer in recipe.dense)
        )
        self.prefix = self.tokenizer.encode(recipe.prefix.rstrip(), add_special_tokens=False)
        self.eval()

    @classmethod
    def load(cls, name: str) -> Self:
        """From the Hub or a folder. A model without sentence-transformers' files takes the mean of its tokens."""
        files = _Files(*split_revision(name))
        with loading_transformers(name):
            options = {"revision": files.revision, "trust_remote_code": False}
            config = transformers.AutoConfig.from_pretrained(files.name, **options)
            if config.is_encoder_decoder or hasattr(config, "vision_config") or not hasattr(config, "vocab_size"):
                raise HastcwError(f"{name} is no encoder of texts. Choose one such as intfloat/e5-small-v2.")
            network, loading = transformers.AutoModel.from_pretrained(
                files.name, output_loading_info=True, **options | BUILT_IN_CODE
            )
            if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
                raise HastcwError(f"{name} has no weights for these, which would be random: {listing(missing, 3)}.")
            tokenizer = transformers.AutoTokenizer.from_pretrained(files.name, **options)
            folders = files.modules()
            pooling = files.json(f"{folders['Pooling'][0]}/config.json") if folders["Pooling"] else {}
            dense = [files.json(f"{folder}/config.json") for folder in folders["Dense"]]
            settings = files.json("sentence_bert_config.json")
            # RoBERTa's first two positions are never used.
            window = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512) // 8 * 8)
            recipe = Recipe(
                name=files.name,
                revision=downloaded_revision(files.name, files.revision),
                config=json.loads(config.to_json_string()),
                prefix=_prefix(files),
                lower_case=settings.get("do_lower_case", False),
                window=settings.get("max_seq_length") or window,
                pooling=_modes(pooling),
                pools_prefix=pooling.get("include_prompt", True),
                dense=[
                    (one["in_features"], one["out_features"], one["bias"], one["activation_function"].split(".")[-1])
                    for one in dense
                ],
            )
            model = cls(recipe, network, tokenizer.backend_tokenizer.to_str())
            for layer, folder in zip(model.dense, folders["Dense"], strict=True):
                weights = load_file(files.path(f"{folder}/model.safetensors") or f"{name}/{folder}/model.safetensors")
                layer.load_state_dict({key.replace("linear", "0"): tensor for key, tensor in weights.items()})
        return model

    @classmethod
    def of(cls, stored: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """From a stored recipe and `arrays`, with no download."""
        recipe = Recipe.model_validate(stored)
        with loading_transformers(recipe.name):
            network = transformers.AutoModel.from_config(
                transformers.AutoConfig.for_model(**recipe.config), **BUILT_IN_CODE
            )
            model = cls(recipe, network, arrays["tokenizer"].tobytes().decode())
        try:
            model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items() if name != "tokenizer"})
        except RuntimeError:  # transformers renames a model's modules between releases
            release = recipe.config.get("transformers_version")
            raise HastcwError(f"The run's encoder needs its own release: pip install transformers=={release}") from None
        return model

    def arrays(self) -> dict[str, np.ndarray]:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        return weights | {"tokenizer": np.frombuffer(self.tokenizer_json.encode(), np.uint8)}

    def windows(self, texts: list[str]) -> list[list[list[int]]]:
        """Each text's tokens, in as many windows as it takes. Each has the prefix and the special tokens."""
        prompted = [self.recipe.prefix + (text.lower() if self.recipe.lower_case else text) for text in texts]
        found = []
        for encoding in self.tokenizer.encode_batch_fast(prompted):
            ids, special = encoding.ids, encoding.special_tokens_mask
            if len(ids) <= self.recipe.window:
                found.append([ids])
                continue
            start, stop = special.index(0) + len(self.prefix), len(ids) - special[::-1].index(0)
            count = -(-(stop - start) // max(self.recipe.window - start - len(ids[stop:]), 1))
            found.append([ids[:start] + part.tolist() + ids[stop:] for part in np.array_split(ids[start:stop], count)])
        return found

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.network(input_ids=tokens, attention_mask=mask).last_hidden_state.float()
        last, pooled = mask.sum(1) - 1, mask[..., None].clone()
        if self.recipe.prefix and not self.recipe.pools_prefix:
            pooled[:, : len(self.tokenizer.encode(self.recipe.prefix)) - 1] = 0
        pools = {
            "cls": lambda: states[:, 0],
            "mean": lambda: (states * pooled).sum(1) / pooled.sum(1).clamp_min(1),
            "max": lambda: states.masked_fill(pooled == 0, -1e9).amax(1),
            "lasttoken": lambda: states[torch.arange(len(states)), last],
        }
        return self.dense(torch.cat([pools[mode]() for mode in self.recipe.pooling], 1)).float()


class _Files:
    """A model's files, on the Hub or in a folder."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self.revision = name, revision

    def path(self, file: str) -> str | None:
        """With no connection, a file that is not in the cache counts as absent."""
        absent = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
        return transformers.utils.cached_file(self.name, file, revision=self.revision, **absent)

    def json(self, file: str) -> Any:
        return json.loads(Path(path).read_bytes()) if (path := self.path(file)) else {}

    def modules(self) -> dict[str, list[str]]:
        """The folders of each kind of module."""
        folders: dict[str, list[str]] = {"Transformer": [], "Pooling": [], "Dense": [], "Normalize": []}
        for module in self.json("modules.json"):
            if (kind := module["type"].rpartition(".")[2]) not in folders:
                raise HastcwError(f"{self.name} has a module {kind}, and hastcw reads only {listing(folders)}.")
            folders[kind].append(module["path"])
        return folders


def _modes(pooling: dict[str, Any]) -> list[Any]:
    """In the order in which sentence-transformers joins them."""
    if named := pooling.get("pooling_mode"):
        flags = [named] if isinstance(named, str) else named
    else:
        order = "cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"
        flags = [flag for flag in order if pooling.get(f"pooling_mode_{flag}")]
    return [_POOLINGS.get(flag, flag) for flag in flags] or ["mean"]


def _prefix(files: _Files) -> str:
    """The model's prompt for classification, or else its default one."""
    settings = files.json("config_sentence_transformers.json")
    prompts = {name.lower(): prompt for name, prompt in settings.get("prompts", {}).items()}
    stated = prompts.get("classification") or prompts.get((settings.get("default_prompt_name") or "").lower())
    return stated or ("query: " if _E5.search(files.name.rstrip("/\\")) else "")
