"""`hastcw predict`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import hastcw
from hastcw.errors import HastcwError
from hastcw.outputs import output_file
from hastcw.terminal import printable, say

if TYPE_CHECKING:
    from hastcw.runs.run import Run

Repeated = Annotated[list[str] | None, Parameter(consume_multiple=False)]


def predict(
    run: Path,
    /,
    *images: Annotated[str, Parameter(required=True)],
    columns: list[str] | None = None,
    csv: Path | None = None,
    accept: float | None = None,
    check: int | None = None,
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
    out: Path | None = None,
    device: str | None = None,
    skip_unreadable: bool = False,
    json: bool = False,
    overwrite: bool = False,
) -> None:
    """Say what each input is, as a path down the tree, or that it is unlike the training data.

    Args:
        run: A run folder.
        images: Image files, or folders or tables of them; texts, or tables of them; or a table of measurements, an
            .h5ad, or an .npz file with x.
        columns: Which column of a table holds the inputs: path=NAME or text=NAME. For an .h5ad, x=NAME is raw or
            a layer, and names=NAME the column of var that names the genes.
        csv: Save your table with the answers in it, a rank for reviewing each row, and a column for your labels.
        accept: In that table, mark as many answers as can be taken unchecked while this share of those is right.
        check: In that table, draw so many rows at random for hastcw accuracy. With --accept, 100 by default.
        confidence: Stop at the deepest concept that is at least so probable, such as 0.9.
        guarantee: Stop at the most specific concept that keeps this share of the answers true, such as 0.9.
        least_cost: Choose the answer that is expected to cost least. Without --cost, a mistake costs its severity:
            the levels up to where it meets the true class.
        cost: A cost of your own for --least-cost, which it implies. 'disease=10' is for missing a disease, and
            'disease as healthy=10' for calling it healthy. Other mistakes cost 1. Repeat it for more.
        given: A concept that every input is known to fall under. Repeat it for more.
        given_not: A concept that no input falls under. Repeat it for more.
        evidence: Show why the answer beat the runner-up, and which features spoke. With --json, give every
            concept's evidence.
        nearest: Name so many of the most similar training samples.
        explain: A folder in which to save, for each image, a picture of why it got its likeliest class.
        heat_maps: The concepts that --explain draws heat maps of. By default, the answer's three most specific.
        out: Save a copy of the .h5ad, with the answers in obs and the latents in obsm, and print their counts.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.
        json: Print a JSON list, with an object for each input.
        overwrite: Replace the file of --csv or --out, or the pictures that are in the folder of --explain.
    """
    from hastcw.data.reading import as_input

    if heat_maps and not explain:
        raise HastcwError("--heat-maps chooses the concepts of --explain. Give --explain FOLDER too.")
    if explain and explain.is_file():
        raise HastcwError(f"{explain} is a file. --explain names the folder that the pictures are saved in.")
    if explain and (given or given_not or cost or least_cost):
        raise HastcwError("--explain draws the model's own likeliest answer. Leave out what is given or costly.")
    if out and (len(images) > 1 or not images[0].lower().endswith(".h5ad") or json or evidence or nearest or explain):
        raise HastcwError("--out saves the answers for one .h5ad, without --json, --evidence, --nearest or --explain.")
    if csv and (out or json or evidence or nearest or explain):
        raise HastcwError(
            "--csv saves the answers as a table, without --out, --json, --evidence, --nearest or --explain."
        )
    if not csv and (accept is not None or check is not None):
        raise HastcwError("--accept and --check mark the rows of a table. Give --csv FILE too.")
    csv = csv and output_file(csv, [".csv"], overwrite=overwrite)
    out = out and output_file(out, [".h5ad"], overwrite=overwrite)
    opened = hastcw.load(run, device=device)
    inputs = [*map(as_input if opened.record.takes == "texts" else Path, images)]
    question: dict[str, Any] = {
        "confidence": confidence,
        "guarantee": guarantee,
        "given": given,
        "given_not": given_not,
    }
    question["least_cost"] = dict(map(_priced, cost)) if cost else least_cost
    if csv:
        table = opened.table(inputs, accept=accept, check=check, columns=columns, **question)
        table.save(csv, overwrite=overwrite)
        say(f"Saved {csv}: {table}")
        return
    if out:
        _save_cells(opened, Path(images[0]).expanduser(), out, columns, question)
        return
    predictions = opened.predict(
        inputs, columns=columns, evidence=evidence, nearest=nearest, skip_unreadable=skip_unreadable, **question
    )
    if explain:
        from hastcw.explain.explanation import save_explanations

        save_explanations(
            opened, inputs, explain, heat_maps, columns=columns, skip_unreadable=skip_unreadable, overwrite=overwrite
        )
        say(f"Saved a picture for each input in {explain}")
    if json:
        unasked = {"evidence": not evidence, "contrast": not evidence, "nearest": not nearest}
        unasked |= dict.fromkeys(["features", "markers"], not (evidence and opened.record.markers))
        print(dumps([{k: v for k, v in asdict(one).items() if not unasked.get(k)} for one in predictions]))
    else:
        print("\n".join(f"{printable(prediction.image)}: {prediction}" for prediction in predictions))
        for name, markers in {one.path[-1].name: one.markers for one in predictions if one.markers}.items():
            print(f"What parts {printable(name)} from its siblings: {', '.join(map(str, markers))}")


def _save_cells(run: "Run", source: Path, out: Path, columns: list[str] | None, question: dict[str, Any]) -> None:
    from hastcw.data.cells import KEY, write_cells
    from hastcw.model.frames import answer_frame
    from hastcw.model.question import Question

    model = run.fitted
    asked, samples = Question.of(model, **question), model.encoder.read(source, columns=columns)
    answers, z = answer_frame(model, samples, asked, None)
    write_cells(source, out, KEY, answers, z, model.head.axis_names)
    for name, count in answers["name"].value_counts(dropna=False).items():
        print(f"{count:>9,}  {printable(name) if isinstance(name, str) else 'unsure'}")
    if "unfamiliar" in answers:
        print(f"{answers['unfamiliar'].sum():>9,}  of all these are unfamiliar")
    say(f"Saved {out}, with the answers in obs as {KEY}_name and so on, and the latents in obsm as X_{KEY}")


def _priced(rule: str) -> tuple[str, float]:
    mistake, _, amount = rule.rpartition("=")
    try:
        return mistake.strip(), float(amount)
    except ValueError:
        raise HastcwError(f"--cost {rule!r} gives no cost. Write 'disease=10' or 'disease as healthy=10'.") from None
