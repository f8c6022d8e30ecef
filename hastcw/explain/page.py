"""The report: one HTML file that holds its own scripts, data and photos."""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np
import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from hastcw.errors import HastcwError, listing, plural, refuse, warn
from hastcw.explain import tables as csv_tables
from hastcw.explain import verdict
from hastcw.explain.explanation import contribution_bars
from hastcw.explain.galleries import sheet
from hastcw.explain.photos import Album
from hastcw.explain.ranking import Ranking, rankings
from hastcw.explain.sections import Gallery, Sections, concept_choices, without_folders
from hastcw.explain.study import MOST_DOTS, Source, Study, studies_of
from hastcw.explain.style import GREY, finished
from hastcw.metrics.catalogue import METRICS
from hastcw.metrics.experiments import LEVEL
from hastcw.metrics.scores import TOLERATED_SHORTFALL
from hastcw.model.calibration import UNFAMILIAR_BELOW
from hastcw.outputs import csv_text, note_outputs, replacing, sparing_inputs
from hastcw.runs.comparison import tested_on, tree_shape
from hastcw.terminal import track

_PAGE_BYTES = 14_500_000
"""The photos shrink to fit in what all else leaves of this."""
_FEWEST_PHOTO_BYTES = 2_000_000
_ACTIVATION_BYTES = 3_000_000
"""The page holds a byte for each dot on each axis, so that any two axes can be drawn. Many axes mean fewer dots."""
_FEWEST_DOTS = 500
_TEXT_BYTES = 10_000_000
"""Before they are compressed, to less than half."""
_FEW_SAMPLES = 50
_MOST_MISTAKES = 2000


@sparing_inputs()
def report(
    runs: Source | Iterable[Source],
    out: str | Path,
    *,
    images: str | Path | None = None,
    tables: str | Path | None = None,
) -> None:
    """Write the report of one run, or of several side by side, as one HTML file that opens offline.

    Args:
        runs: Runs, or their folders.
        out: The .html file to write.
        images: The folder that the runs were trained on, if it has moved.
        tables: A folder in which to save the tables as CSV too.
    """
    out = Path(out).expanduser()
    _check_places(out, images, tables)
    if tables is not None:
        note_outputs(*csv_tables.places(tables).values())
    studies = studies_of(runs, images)
    if images is not None:
        _check_photos_are_in(Path(images), studies)
    out.parent.mkdir(parents=True, exist_ok=True)
    text = _page(studies)
    with replacing(out) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    if tables is not None:
        csv_tables.save_tables(studies, tables)


def _check_places(out: Path, images: str | Path | None, tables: str | Path | None) -> None:
    faults = {
        f"--out {out} must name an .html file": out.suffix.lower() not in (".html", ".htm") or out.is_dir(),
        f"--images {images} is not a folder": images is not None and not Path(images).is_dir(),
        f"--tables {tables} is a file, and must name a folder": tables is not None and Path(tables).is_file(),
    }
    refuse("The report cannot be written", [fault for fault, found in faults.items() if found])


def _check_photos_are_in(images: Path, studies: list[Study]) -> None:
    if not (studies := [study for study in studies if study.has_photos]):
        raise HastcwError("A run on texts or arrays has no photos. Leave out --images.")
    if not any((images / study.relative(row)).is_file() for study in studies for row in range(len(study.ids))):
        raise HastcwError(
            f"{images} holds none of the held-out photos, such as {studies[0].relative(0)}.\n"
            f"Give --images the folder that was {studies[0].run.record.images} when the run was trained."
        )


def _page(studies: list[Study]) -> str:
    axes = sum(len(study.axes) for study in studies)
    for study, name in zip(studies, _below_shared_folder([study.name for study in studies]), strict=True):
        study.name, study.most_dots = name, int(np.clip(_ACTIVATION_BYTES // max(axes, 1), _FEWEST_DOTS, MOST_DOTS))
        if not study.has_photos:
            study.ids = _below_shared_folder(study.ids)
        study.texts = _within(study.texts, _TEXT_BYTES // len(studies))
    album, charts = Album(), list[dict[str, Any]]()
    runs = [Sections(study, album, charts) for study in track(studies, "Scoring and drawing")]
    gallery, compared = Gallery(runs), rankings(studies)
    nouns = {study.noun for study in studies}
    noun = nouns.pop() if len(nouns) == 1 else "sample"
    assets = files("hastcw.explain") / "assets"
    render = partial(
        _template().render,
        runs=runs,
        noun=noun,
        rankings=compared,
        settings=_settings(runs),
        gallery=gallery,
        choices=concept_choices(studies),
        data=_packed(_data(runs, compared, charts)),
        vega=_vega(),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script=(assets / "report.js").read_text(encoding="utf-8"),
    )
    taken = len(render(photos=[], warnings=[]).encode(errors="replace"))
    photos = album.develop(max(_PAGE_BYTES - taken, _FEWEST_PHOTO_BYTES))
    missing = list(dict.fromkeys(note for study in studies if (note := _missing_note(study, album))))
    for note in missing:
        warn(note)
    return render(photos=photos, warnings=[*missing, *_caveats(studies, noun)])


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("hastcw.explain", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"plural": plural, "number": _number, "with_code": _with_code, "no_folders": without_folders}
    environment.globals |= {
        "metrics": METRICS,
        "wording": verdict.WORDING,
        "written": verdict.written,
        "level": LEVEL,
        "steps": verdict.STEPS,
        "tolerated": TOLERATED_SHORTFALL,
        "most_mistakes": _MOST_MISTAKES,
        "unfamiliar_below": UNFAMILIAR_BELOW,
        "version": version("hastcw"),
    }
    return environment.get_template("report.html")


def _data(runs: list[Sections], compared: list[Ranking], charts: list[dict[str, Any]]) -> dict[str, Any]:
    """All that the page's script needs but the photos."""
    studies = [run.study for run in runs]
    blanks = {"bars": contribution_bars([("", 0, GREY)]), "sheet": sheet([{}])}
    return {
        "runs": [run.data() for run in runs],
        "paired": [
            {studies.index(study): rows.tolist() for study, rows in zip(one.studies, one.rows, strict=True)}
            for one in compared
        ],
        "charts": charts,
        "blanks": {name: finished(studies[0], chart, "").to_dict(validate=False) for name, chart in blanks.items()},
        "tables": {
            name: csv_text(csv_tables.table(name, studies, _MOST_MISTAKES if name == "mistakes" else None))
            for name in csv_tables.TABLES
        },
    }


def _packed(data: dict[str, Any]) -> str:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _within(texts: list[str], budget: int) -> list[str]:
    """The longest texts are cut short until all fit in about so many bytes."""
    most = max(map(len, texts), default=0)
    while sum(len(text[:most].encode()) for text in texts) > budget:
        most = most * 4 // 5
    return [text if len(text) <= most else f"{text[:most]}…" for text in texts]


def _missing_note(study: Study, album: Album) -> str:
    """Only the photos that the page shows were opened, but all were looked for."""
    if study.run.record.takes == "texts" and not study.texts:
        return (
            f"The texts of {study.name} are shown by their ids or row numbers, which start at 0. A run folder holds no "
            "texts: they stay in the cache of the machine that trained it. To see them, write the report there."
        )
    paths = [study.file(row) for row in range(len(study.ids)) if study.has_photos]
    if not (lost := [row for row, path in enumerate(paths) if path in album.unreadable or not path.is_file()]):
        return ""
    return (
        f"{len(lost):,} of the {len(paths):,} held-out photos are missing or cannot be read, such as "
        f"{study.path(lost[0])}. The scores do not need them. If their folder has moved, write the report again with "
        "--images NEW_FOLDER."
    )


def _caveats(studies: list[Study], noun: str) -> Iterator[str]:
    for things, trait in ("trees", tree_shape), (f"held-out {noun}s", tested_on):
        if len({trait(study.run) for study in studies}) > 1:
            yield f"These runs have different {things}, so their scores are not like for like."
    if few := listing(study.name for study in studies if len(study.ids) < _FEW_SAMPLES):
        yield f"With fewer than {_FEW_SAMPLES} held-out {noun}s, read the scores and the verdict of {few} as rough."


def _below_shared_folder(names: list[str]) -> list[str]:
    """Those that are absolute paths lose the folder that they share, since reports are sent to others."""
    paths = {name: Path(name) for name in names if Path(name).is_absolute()}
    folders = [path.parent.parts for path in paths.values()]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))))
    return ["/".join(paths[name].parts[shared:]) if name in paths else name for name in names]


def _settings(runs: list[Sections]) -> dict[str, list[str]]:
    """By setting, each run's value. A solved model has few."""
    configs = [run.record.config.model_dump(mode="json") for run in runs]
    keys = dict.fromkeys(key for config in configs for key in config)
    return {key: [without_folders(str(config.get(key, "–"))) for config in configs] for key in keys}


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def _with_code(message: str) -> Markup:
    """A message that was written for a terminal, with its `code` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


@cache
def _vega() -> str:
    """Vega, and the Vega-Lite that Altair writes for, as one script."""
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", ".".join(alt.VEGALITE_VERSION.split(".")[:2]))
