"""`hastcw calibrate`."""

from pathlib import Path

import hastcw
from hastcw.terminal import say


def calibrate(
    run: Path,
    data: Path,
    /,
    *,
    columns: list[str] | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
) -> None:
    """Let an older run flag unfamiliar inputs and give guarantees, as new runs do.

    Args:
        run: A run folder. Its model is left as it is.
        data: The data that it was trained on.
        columns: Which columns of the table hold what, as in training.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
    """
    hastcw.load(run, device=device).calibrate(data, columns=columns, skip_unreadable=skip_unreadable)
    say(f"{run} now flags unfamiliar inputs, and takes --guarantee and --nearest.")
