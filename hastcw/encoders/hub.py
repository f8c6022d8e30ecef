"""What every published encoder needs, of photos or of texts: its download, its revision and its weights' digest."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from hastcw.errors import HastcwError

BUILT_IN_CODE = {"trust_remote_code": False, "attn_implementation": None}
"""A configuration can name code on the Hub, as the model itself or as its attention kernel."""


def split_revision(name: str) -> tuple[str, str | None]:
    """
    >>> split_revision("google/siglip@7fd15f0"), split_revision("google/siglip")
    (('google/siglip', '7fd15f0'), ('google/siglip', None))
    """
    repository, _, revision = (name, "", "") if os.path.isdir(name) else name.partition("@")  # noqa: PTH112
    return repository, revision or None


def downloaded_revision(repository: str | None, revision: str | None = None) -> str | None:
    """The commit that a download from the Hub was of. A folder has none."""
    from huggingface_hub import try_to_load_from_cache

    if not repository or Path(repository).is_dir():
        return None
    files = (
        try_to_load_from_cache(repository, name, revision=revision) for name in ("model.safetensors", "config.json")
    )
    return next((Path(file).parent.name for file in files if isinstance(file, str)), None)


def weights_digest(identity: str, network: nn.Module) -> str:
    digest = hashlib.sha256(identity.encode())
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


@contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except HastcwError:
        raise
    except Exception as fault:  # Each library, and each HTTP client beneath them, has errors of its own.
        repository = split_revision(name.removeprefix("hf:"))[0]
        remedy = (
            f"run `hf download {repository} --local-dir FOLDER` on a machine that has one, copy the folder here, and "
            "give --backbone FOLDER."
            if name.startswith("hf:")
            else "copy its weights here and give --weights FILE."
        )
        raise HastcwError(
            f"The backbone {name} could not be downloaded or loaded: {first_line(fault)}\n"
            f"Check the name and the connection; it is downloaded only once. With no connection, {remedy}"
        ) from None


@contextmanager
def loading_transformers(name: str) -> Iterator[None]:
    """Without transformers' bars, or its list of the weights that one tower leaves unused.

    We check for missing ones ourselves. Parts that the checkpoint lacks, such as an unused pooler, are random.
    Seeded, they keep the fingerprint.
    """
    from huggingface_hub import utils
    from transformers import logging

    verbosity, had_bars, shows_downloads = (
        logging.get_verbosity(),
        logging.is_progress_bar_enabled(),
        not utils.are_progress_bars_disabled(),
    )
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if shows_downloads:
        utils.enable_progress_bars()
    try:
        with downloading(f"hf:{name}"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def first_line(fault: Exception) -> str:
    return str(fault).strip().partition("\n")[0] or type(fault).__name__
