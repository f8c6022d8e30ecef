"""Feed each parser damaged copies of good files, and report any traceback or hang.

    python -m evaluation.fuzz --parser obo --seconds 600

A run is fixed by its parser and `--seed`. Time is CPU time. Each file that fails is kept in `--out`.
"""

import argparse
import faulthandler
import os
import random
import re
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

from hastcw import HastcwError, load_tree
from hastcw.data.label_map import read_label_map
from hastcw.formats.owl.imports import find_import
from hastcw.graph.drawing import draw, summary
from tests.formats.hierarchies import OTHERS, TABLES, rows
from tests.formats.owl.writers import FRUIT, WRITERS

HANG_SECONDS = 60
HIERARCHIES = TABLES | OTHERS
PIECES = [
    *"\n\t\r\0 ,;|:/\\\"'`#!&*<>()[]{}=-.@%?",
    *("", "  ", "```", "---", "1.0", "-1", "NA", "null", "1e999", "²", "梨", "\ufeff", "\u2028", "\\ud800", "&#0;"),
    *("id", "name", "parent", "children", "concepts", "species", "genus", "http://[", "<<", "&a ", "*a", "[]", "{}"),
]
COLUMNS = [["1", "2"], ["id=1", "parent=2"], ["name=name", "children=children"], ["path=1"], ["code=1", "name=2"]]


def _ending(*extensions: str) -> dict[str, str]:
    return {name: text for name, text in HIERARCHIES.items() if name.endswith(extensions)}


SEEDS: dict[str, dict[str, str]] = {
    **{write.__name__.replace("_", "-"): {"t.owl": write(FRUIT)} for write in WRITERS},
    "table": _ending(".csv", ".tsv"),
    "text": _ending(".txt", ".md", "found"),
    "json": _ending(".json", ".jsonl"),
    "yaml": _ending(".yaml")
    | {"long.yaml": "all_parents: true\nconcepts:\n- {id: a, keep: true, children: &c [b]}\n- {name: c, parents: *c}"},
    "newick": _ending(".nwk"),
    "ncbi": {"nodes.dmp": rows("{id}\t|\t{parent}\t|\t{name}\t|", root="1")},
    "saved-tree": {
        "tree.json": '{"concepts": [{"id": "a", "name": "A", "parent": null, "parents": []}, {"id": "b", "name": "B", '
        '"parent": "a", "parents": ["a"]}], "all_parents": true, "labels": {"x": "b"}, "combinations": [["a", "b"]]}'
    },
    "labels": {
        "map.csv": "label,concept,note\na,ZZ:1,GUESS\nb,pear,",
        "photos.csv": "path,labels,split,group\n1.png,a|b,train,g\n2.png,b,test,h\n3.png,a,train,g",
    },
    "catalog": {"catalog-v001.xml": '<catalog xml:base=""><uri name="http://x/a" uri="a.owl"/></catalog>'},
}


def damaged(text: str, rng: random.Random) -> bytes:
    """With a few words or lines removed, repeated, moved or replaced, and now and then a stray byte or a cut."""
    parts = text.splitlines(keepends=True) if rng.random() < 0.2 else re.findall(r"\w+|\W", text)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(len(parts) + 1)
        span = parts[start : start + rng.choice([0, 1, 1, 1, 2, 6])]
        repeated, other = span * rng.choice([2, 2, 2, 40, 1500]), rng.sample(parts, min(1, len(parts)))
        parts[start : start + len(span)] = rng.choice([[], repeated, other, other, [rng.choice(PIECES)]])[:10_000]
    data = "".join(parts).encode()
    at = rng.randrange(len(data) + 1)
    return rng.choices([data, data[:at], data[:at] + rng.randbytes(1) + data[at:]], [18, 1, 1])[0]


def attempts(parser: str, folder: Path, seed: int = 0) -> Iterator[tuple[Path, str | None]]:
    """Without end: each damaged file, and the traceback that it gave, if any."""
    rng = random.Random(f"{parser} {seed}")
    for name in ("1.png", "2.png", "3.png"):
        (folder / name).touch()
    while True:
        name, text = rng.choice(list(SEEDS[parser].items()))
        (path := folder / name).write_bytes(damaged(text, rng))
        columns, failure = rng.choice(COLUMNS) if rng.random() < 0.25 else None, None
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
                _read(parser, path, columns)
        except (HastcwError, OSError):  # which the command line prints as one line
            pass
        except Exception:
            failure = f"with the columns {columns}\n{traceback.format_exc(-3)}"
        yield path, failure


def _read(parser: str, path: Path, columns: list[str] | None) -> None:
    if parser == "labels":
        read_label_map(path)
    elif parser == "catalog":
        find_import("http://x/a", path.with_name("t.owl"))
    else:
        tree = load_tree(path, tree_columns=columns)
        (draw(tree) + summary(tree) + tree.to_json()).encode()


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--parser", nargs="+", choices=SEEDS, default=list(SEEDS))
    options.add_argument("--seconds", type=float, default=10, help="for each parser")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--out", type=Path, help="by default, a new temporary folder")
    asked = options.parse_args()
    out = asked.out or Path(tempfile.mkdtemp(prefix="fuzz-"))
    faulthandler.enable()
    print(f"The files are in {out}. After a crash or a hang, the newest one there is its cause.")

    failures = set()
    for parser in asked.parser:
        (folder := out / parser).mkdir(parents=True, exist_ok=True)
        end, before = sum(os.times()[:4]) + asked.seconds, len(failures)
        for count, (path, failure) in enumerate(attempts(parser, folder, asked.seed), 1):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            if failure and (place := tuple(re.findall(r'File ".*', failure))) not in failures:
                failures.add(place)
                print(path.replace(out / f"{parser}-{count}-{path.name}"), failure)
            if sum(os.times()[:4]) > end:
                break
        print(f"{parser}: {count:,} files, {len(failures) - before} new faults", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
