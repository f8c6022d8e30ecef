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

from evaluation.fuzz_targets import TARGETS
from hastcw import HastcwError

HANG_SECONDS = 60
PIECES = [
    *"\n\t\r\0 ,;|:/\\\"'`#!&*<>()[]{}=-.@%?",
    *("", "  ", "```", "---", "1.0", "-1", "NA", "null", "1e999", "²", "梨", "\ufeff", "\u2028", "\\ud800", "&#0;"),
    *("id", "name", "parent", "children", "concepts", "species", "genus", "http://[", "<<", "&a ", "*a", "[]", "{}"),
]


def damaged(good: str | bytes, rng: random.Random) -> bytes:
    """With a few words or lines removed, repeated, moved or replaced, and now and then a stray byte or a cut."""
    text, encoding = (good, "utf-8") if isinstance(good, str) else (good.decode("latin-1"), "latin-1")
    parts = text.splitlines(keepends=True) if rng.random() < 0.2 else re.findall(r"\w+|\W", text)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(len(parts) + 1)
        span = parts[start : start + rng.choice([0, 1, 1, 1, 2, 6])]
        repeated, other = span * rng.choice([2, 2, 2, 40, 1500]), rng.sample(parts, min(1, len(parts)))
        parts[start : start + len(span)] = rng.choice([[], repeated, other, other, [rng.choice(PIECES)]])[:10_000]
    data = "".join(parts).encode(encoding, "replace")
    at = rng.randrange(len(data) + 1)
    return rng.choices([data, data[:at], data[:at] + rng.randbytes(1) + data[at:]], [18, 1, 1])[0]


def attempts(parser: str, folder: Path, seed: int = 0) -> Iterator[tuple[Path, str | None]]:
    """Without end: each damaged file, and the traceback that it gave, if any."""
    rng, (files, read) = random.Random(f"{parser} {seed}"), TARGETS[parser]
    while True:
        name, good = rng.choice(list(files.items()))
        (path := folder / name).write_bytes(damaged(good, rng))
        failure = None
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
                read(path, rng)
        except (HastcwError, OSError):  # which the command line prints as one line
            pass
        except Exception:
            failure = traceback.format_exc(-3)
        yield path, failure


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--parser", nargs="+", choices=TARGETS, default=list(TARGETS))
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
