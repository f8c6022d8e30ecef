"""`hastcw export`."""

from pathlib import Path

import hastcw
from hastcw.terminal import say


def export(run: Path, /, *, out: Path) -> None:
    """Save a run's model for deployment, with class probabilities and concept activations as its outputs.

    Args:
        run: A run folder.
        out: A file that ends in .onnx, or in .pt2 for a torch.export program.
    """
    hastcw.load(run, device="cpu").export(out)
    say(f"Saved {out}")
