"""`hastcw predict`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hastcw
from hastcw.errors import HastcwError
from hastcw.terminal import printable, say


def predict(
    run: Path,
    /,
    *images: Annotated[Path, Parameter(required=True)],
    confidence: float | None = None,
    least_cost: bool = False,
    explain: Path | None = None,
    heat_maps: list[str] | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    json: bool = False,
) -> None:
    """Say what each image is: the path from the top of the tree, with a probability at each step.

    Args:
        run: A run folder.
        images: Image files, or folders that hold some.
        confidence: Stop at the deepest concept that is at least so probable, such as 0.9.
        least_cost: Choose the class with the least expected mistake severity, not the likeliest.
        explain: A folder in which to save, for each image, a picture of why it got its likeliest class.
        heat_maps: The concepts that --explain draws heat maps of. By default, the path to the class.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        json: Print a JSON list, with an object for each image.
    """
    if heat_maps and not explain:
        raise HastcwError("--heat-maps chooses the concepts of --explain. Give --explain FOLDER too.")
    if explain and explain.is_file():
        raise HastcwError(f"{explain} is a file. --explain names the folder that the pictures are saved in.")
    opened = hastcw.load(run, device=device)
    predictions = opened.predict(images, confidence=confidence, least_cost=least_cost, skip_unreadable=skip_unreadable)
    if explain:
        from hastcw.explain.explanation import save_explanations

        save_explanations(opened, [Path(prediction.image) for prediction in predictions], explain, heat_maps)
        say(f"Saved a picture for each image in {explain}")
    if json:
        print(dumps([asdict(prediction) for prediction in predictions]))
    else:
        print("\n".join(f"{printable(prediction.image)}: {prediction}" for prediction in predictions))
