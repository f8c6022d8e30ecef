"""`hastcw predict`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hastcw
from hastcw.errors import HastcwError
from hastcw.terminal import printable, say

Repeated = Annotated[list[str] | None, Parameter(consume_multiple=False)]


def predict(
    run: Path,
    /,
    *images: Annotated[str, Parameter(required=True)],
    columns: list[str] | None = None,
    confidence: float | None = None,
    guarantee: float | None = None,
    least_cost: bool = False,
    cost: Repeated = None,
    given: Repeated = None,
    given_not: Repeated = None,
    evidence: bool = False,
    nearest: int = 0,
    explain: Path | None = None,
    heat_maps: list[str] | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    json: bool = False,
    overwrite: bool = False,
) -> None:
    """Say what each input is, as a path down the tree, or that it is unlike the training data.

    Args:
        run: A run folder.
        images: Image files, or folders or tables of them; texts, or tables of them; or an .npz file with x.
        columns: Which column of a table holds the inputs: path=NAME or text=NAME.
        confidence: Stop at the deepest concept that is at least so probable, such as 0.9.
        guarantee: Stop at the most specific concept that keeps this share of the answers true, such as 0.9.
        least_cost: Choose the answer that is expected to cost least. Without --cost, a mistake costs its severity:
            the levels up to where it meets the true class.
        cost: A cost of your own for --least-cost, which it implies. 'disease=10' is for missing a disease, and
            'disease as healthy=10' for calling it healthy. Other mistakes cost 1. Repeat it for more.
        given: A concept that every input is known to fall under. Repeat it for more.
        given_not: A concept that no input falls under. Repeat it for more.
        evidence: Show why the answer beat the runner-up. With --json, give every concept's evidence.
        nearest: Name so many of the most similar training samples.
        explain: A folder in which to save, for each image, a picture of why it got its likeliest class.
        heat_maps: The concepts that --explain draws heat maps of. By default, the answer's three most specific.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        json: Print a JSON list, with an object for each input.
        overwrite: Replace the pictures that are in the folder of --explain.
    """
    from hastcw.data.reading import as_input

    if heat_maps and not explain:
        raise HastcwError("--heat-maps chooses the concepts of --explain. Give --explain FOLDER too.")
    if explain and explain.is_file():
        raise HastcwError(f"{explain} is a file. --explain names the folder that the pictures are saved in.")
    if explain and (given or given_not or cost or least_cost):
        raise HastcwError("--explain draws the model's own likeliest answer. Leave out what is given or costly.")
    opened = hastcw.load(run, device=device)
    inputs = [*map(as_input if opened.record.takes == "texts" else Path, images)]
    predictions = opened.predict(
        inputs,
        columns=columns,
        confidence=confidence,
        guarantee=guarantee,
        least_cost=dict(map(_priced, cost)) if cost else least_cost,
        given=given or (),
        given_not=given_not or (),
        evidence=evidence,
        nearest=nearest,
        skip_unreadable=skip_unreadable,
    )
    if explain:
        from hastcw.explain.explanation import save_explanations

        save_explanations(
            opened, inputs, explain, heat_maps, columns=columns, skip_unreadable=skip_unreadable, overwrite=overwrite
        )
        say(f"Saved a picture for each input in {explain}")
    if json:
        unasked = {"evidence": not evidence, "contrast": not evidence, "nearest": not nearest}
        print(dumps([{k: v for k, v in asdict(one).items() if not unasked.get(k)} for one in predictions]))
    else:
        print("\n".join(f"{printable(prediction.image)}: {prediction}" for prediction in predictions))


def _priced(rule: str) -> tuple[str, float]:
    mistake, _, amount = rule.rpartition("=")
    try:
        return mistake.strip(), float(amount)
    except ValueError:
        raise HastcwError(f"--cost {rule!r} gives no cost. Write 'disease=10' or 'disease as healthy=10'.") from None
