"""`hastcw export`."""

from pathlib import Path

import hastcw
from hastcw.outputs import output_file
from hastcw.terminal import say


def export(run: Path, /, *, out: Path, overwrite: bool = False) -> None:
    """Save a run's model for deployment, with class probabilities and concept activations as its outputs.

    Args:
        run: A run folder.
        out: A file that ends in .onnx, or in .pt2 for a torch.export program.
        overwrite: Replace the file if it exists.
    """
    out = output_file(out, [".onnx", ".pt2"], overwrite=overwrite)
    hastcw.load(run, device="cpu").export(out)
    say(f"Saved {out}")
