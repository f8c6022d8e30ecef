"""`hastcw embed`."""

from pathlib import Path

import hastcw
from hastcw.outputs import output_file
from hastcw.terminal import say


def embed(
    run: Path,
    images: Path,
    /,
    *,
    out: Path,
    columns: list[str] | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    overwrite: bool = False,
) -> None:
    """Save the latents of labelled samples: each one's place on the model's axes.

    Args:
        run: A run folder.
        images: Data such as train takes. All of it is taken.
        out: The .npz file to write.
        columns: Which columns of the table hold what: path=NAME or text=NAME, label=NAME group=NAME.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        overwrite: Replace the file if it exists.
    """
    out = output_file(out, [".npz"], overwrite=overwrite)
    latents = hastcw.load(run, device=device).embed(images, columns=columns, skip_unreadable=skip_unreadable)
    latents.save(out)
    say(f"Saved {len(latents.z):,} latents of {latents.z.shape[1]} dimensions in {out}")
