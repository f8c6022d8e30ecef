"""`hastcw predict`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hastcw


def predict(
    run: Path,
    /,
    *images: Annotated[Path, Parameter(required=True)],
    confidence: float | None = None,
    least_cost: bool = False,
    device: str | None = None,
    json: bool = False,
) -> None:
    """Say what each image is: the path from the top of the tree, with a probability at each step.

    Args:
        run: A run folder.
        images: Image files, or folders that hold some.
        confidence: Stop at the deepest concept that is at least so probable, such as 0.9.
        least_cost: Choose the class with the least expected tree distance to the true one, not the likeliest.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        json: Print a JSON list, with an object for each image.
    """
    predictions = hastcw.load(run, device=device).predict(images, confidence=confidence, least_cost=least_cost)
    if json:
        print(dumps([asdict(prediction) for prediction in predictions]))
    else:
        print("\n".join(f"{prediction.image}: {prediction}" for prediction in predictions))
