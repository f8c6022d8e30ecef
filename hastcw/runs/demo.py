"""The demo: a small network, trained from nothing on the garments inside the package."""

from pathlib import Path
from typing import Any

from hastcw.data import garments
from hastcw.runs.folder import CHECKPOINT, check_free
from hastcw.runs.run import Run
from hastcw.runs.train import train

SETTINGS: dict[str, Any] = {
    "backbone": "small-cnn",
    "layers": ["bn3"],
    "image_size": 28,
    "crop": "paper",
    "epochs": 20,
    "learning_rate": 5e-3,
}
PICTURES = "fashion-mnist-sample"


def train_demo(out: Path, *, overwrite: bool = False) -> Run:
    """The pictures are written inside the run folder, where a report will find them. A broken-off demo goes on."""
    resume = (out / CHECKPOINT).exists() and not overwrite
    check_free(out, overwrite=overwrite or resume)
    images = garments.write_images(out / PICTURES)
    return train(images, garments.TREE, out=out, resume=resume, overwrite=overwrite, **SETTINGS)
