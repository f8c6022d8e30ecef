"""`hastcw report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hastcw
from hastcw.outputs import note_outputs
from hastcw.terminal import say


def report(
    *runs: Annotated[Path, Parameter(required=True)],
    out: Path,
    images: Path | None = None,
    tables: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML file that opens offline: whether the data support the ontology, and how the model does.

    Args:
        runs: Run folders. Several are compared on their shared held-out samples.
        out: The .html file to write.
        images: The folder that the runs were trained on, if it has moved.
        tables: A folder in which to save the report's tables as CSV too.
        overwrite: Replace the report and the tables if they exist.
    """
    from hastcw.explain.tables import places

    out = out.expanduser()
    if out.suffix.lower() in (".html", ".htm") and out.is_file():  # or else `report` says what is wrong with it
        note_outputs(out, overwrite=overwrite)
    if tables:
        note_outputs(*places(tables).values(), overwrite=overwrite)
    hastcw.report(runs, out, images=images, tables=tables)
    say(f"Saved the report in {out} ({out.stat().st_size / 1e6:.1f} MB)")
    if tables:
        say(f"Saved its tables in {tables}")
