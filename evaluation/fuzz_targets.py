"""What `evaluation.fuzz` damages: for each of our parsers, some good files and the call that reads one."""

import io
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import tifffile

import hastcw
from hastcw.data.decoding import open_image
from hastcw.data.label_map import read_label_map
from hastcw.data.reading import read_samples
from hastcw.formats.owl.imports import find_import
from hastcw.graph.drawing import draw, summary
from hastcw.training.config import Config
from tests.formats.hierarchies import CHECKLISTS, OTHERS, TABLES, rows
from tests.formats.owl.writers import FRUIT, WRITERS


class Target(NamedTuple):
    files: Mapping[str, str | bytes]
    read: Callable[[Path, Random], object]


STORED_RUN = Path(__file__).parents[1] / "tests/released/format-1/head-tree"
RECORD = json.loads((STORED_RUN / "run.json").read_bytes()) | {"history": [], "nesting": []}
TREE_COLUMNS = ["1 2", "id=1 parent=2", "name=name children=children", "path=1", "code=1 name=2"]
PHOTO_COLUMNS = ["path=1 label=2", "path=1 label=2 label=3", "labels=2 split=none", "group=3 split=4", "keep=NA"]
SAVED_TREE = (
    '{"concepts": [{"id": "a", "name": "A", "parent": null, "parents": []}, {"id": "b", "name": "B", "parent": "a", '
    '"parents": ["a"]}], "all_parents": true, "labels": {"x": "b"}, "combinations": [["a", "b"]]}'
)
PHOTO_TABLES = {
    "whole.csv": "path,labels,split,group\n1.png,a|b,train,g\n2.png,b,test,h\n3.png,a,train,g",
    "no header.txt": "1.png\ta\n2.png\tb\n3.png\ta\n4.png\tb",
    "flags.csv": "Our leaves\nimage;rust;miner;is_valid\n1;1;0;0\n2;0;1;0\n3;1;1;1\n4;0;0;0\ntotal;2;2;1",
    "folds.csv": "file,class,patient,fold\n./1.png,1.0,7,0\n2.PNG,2.0,7,1\n3.png,1.0,8,0\n4.png,NA,9,1",
}
MEASUREMENTS = {
    "plain.csv": "id,date,width,mass,label\n7,2024-01-02,1.5,1e3,a\n3,2024-01-03,,20,b\n5,2024-01-04,-2,NA,a",
    "typed.csv": "Leaves\nwidth;mass;class;patient\ncm;;;\n1,5;1.200 g;a;1\n(2);30 g;b;2\n5%;?;a;2\nTotal;1230;;",
}
PHOTO_FOLDERS = {
    "splits": "train/a/1.png\ntrain/a/2.png\ntrain/b/c/1.png\nval/a/1.png\ntest/a/1.png\ntest/b/c/1.png",
    "inside": "set/a/train/1.png\nset/a/test/1.png\nset/b/train/1.png\nset/b/test/2.png\nset/notes.txt",
    "stems": "cats_train/1.png\ncats_test/1.png\ndogs_train/1.png\ndogs_test/1.png",
    "folds": "fold1/a/1.png\nfold1/b/1.png\nfold2/a/2.png\nfold2/b/2.png",
}
SETTINGS = {
    "s.toml": 'epochs = 20\nlayers = ["a", "b"]\nlearning-rate = 1e-3\nweights = "w.pt"\nmirror = false',
    "s.yaml": "Image Size: 64\nalpha: &a 2.0\nbeta: *a\nmethod: !!str Paper\nlayers:\n  - a\nseed: !!int 0x1f",
    "s.json": '{"epochs": 20, "layers": "a", "dropout": 0.1, "backbone": null, "sampler": "tree"}',
}
LABELS, POINTS = ["Fuji", "Gala", "Mango"] * 2, np.arange(12.0).reshape(6, 2)
DATA = {"x": POINTS, "labels": LABELS, "split": ["train"] * 3 + ["test"] * 3, "groups": range(6), "ids": range(6)}
LATENTS = {"z": POINTS, "labels": LABELS, "predicted": LABELS[::-1], "axes": ["Apple"], "gain": [1, 2], "format": 1}
LATENTS |= {"ranked": [LABELS[:2]] * 6, "probabilities": POINTS / 12, "concepts": LABELS[:2], "groups": list("aabbcc")}
LATENTS |= {"guarantees": [0.9], "guaranteed": [["Apple"]] * 6, "familiarity": [0.5] * 6, "unfamiliar": [False] * 6}
MISFITS = [3, "Fuji", [], [[]] * 6, [b"\xff"] * 6, [np.nan] * 6, [1j] * 6, np.zeros(6, "M8[s]"), np.ones((6, 2, 1))]


def _hierarchies(*extensions: str) -> dict[str, str]:
    return {name: text for name, text in (TABLES | OTHERS).items() if name.endswith(extensions)}


def _sometimes(columns: list[str], rng: Random) -> list[str] | None:
    return rng.choice(columns).split() if rng.random() < 0.25 else None


def _written(write: Callable[..., object], content: object, **options: Any) -> bytes:
    write(file := io.BytesIO(), content, **options)
    return file.getvalue()


def _read_tree(path: Path, rng: Random) -> bytes:
    tree = hastcw.load_tree(path, tree_columns=_sometimes(TREE_COLUMNS, rng))
    return (draw(tree) + summary(tree) + tree.to_json()).encode()


def _read_photo_table(path: Path, rng: Random) -> None:
    for number in range(1, 5):
        path.with_name(f"{number}.png").touch()
    read_samples(path, columns=_sometimes(PHOTO_COLUMNS, rng))


def _read_photo_folders(listing: Path, _: Random) -> None:
    with tempfile.TemporaryDirectory() as top:
        for line in listing.read_text("utf-8", "replace").replace("\0", "").split("\n")[:20]:
            file = Path(top, *[name for name in line.split("/")[-20:] if name != ".."])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        hastcw.load_tree(top)
        read_samples(top)


def _read_run(record: Path, _: Random) -> object:
    shutil.copytree(STORED_RUN, record.parent, ignore=shutil.ignore_patterns(record.name), dirs_exist_ok=True)
    return hastcw.load(record.parent, device="cpu").model


def _score(latents: Path) -> None:
    (tree := latents.with_name("tree.json")).write_text(OTHERS["adjacency.json"])
    json.dumps(hastcw.Latents.load(latents).score(hastcw.load_tree(tree)).flat(), allow_nan=False)


def _npz(arrays: Mapping[str, object], use: Callable[[Path], object]) -> Target:
    """One array is damaged or of the wrong kind. Damage to the archive itself would only fail its checksum."""
    good = {key: _written(np.save, array) for key, array in arrays.items()}

    def read(member: Path, _: Random) -> object:
        with ZipFile(path := member.with_name("all.npz"), "w") as archive:
            for key, content in (good | {member.name.partition(".")[0]: member.read_bytes()}).items():
                archive.writestr(f"{key}.npy", content)
        return use(path)

    kinds = [*good.values(), *(_written(np.save, array) for array in MISFITS)]
    return Target({f"{key}.{number}.npy": kind for key in good for number, kind in enumerate(kinds)}, read)


TIFFS = {
    f"{dtype}-{colours}.tif": _written(tifffile.imwrite, np.ones(shape, dtype), photometric=colours, compression=packed)
    for dtype, packed in [("u2", None), ("f4", None), ("f8", "zlib")]
    for colours, shape in [("miniswhite", (2, 3)), ("rgb", (2, 3, 4))]
}
LONG_YAML = "all_parents: true\nconcepts:\n- {id: a, keep: true, children: &c [b]}\n- {name: c, parents: *c}"
CATALOG = '<catalog xml:base=""><uri name="http://x/a" uri="a.owl"/></catalog>'

TARGETS = {
    **{write.__name__.replace("_", "-"): Target({"t.owl": write(FRUIT)}, _read_tree) for write in WRITERS},
    "catalog": Target({"catalog-v001.xml": CATALOG}, lambda path, _: find_import("http://x/a", path.with_name("t"))),
    "table": Target(_hierarchies(".csv", ".tsv"), _read_tree),
    "checklist": Target({f"{name}.csv": text for name, text in CHECKLISTS.items()}, _read_tree),
    "text": Target(_hierarchies(".txt", ".md", "found"), _read_tree),
    "json": Target(_hierarchies(".json", ".jsonl"), _read_tree),
    "yaml": Target(_hierarchies(".yaml") | {"long.yaml": LONG_YAML}, _read_tree),
    "newick": Target(_hierarchies(".nwk"), _read_tree),
    "ncbi": Target({"nodes.dmp": rows("{id}\t|\t{parent}\t|\t{name}\t|", root="1")}, _read_tree),
    "saved-tree": Target({"tree.json": SAVED_TREE}, _read_tree),
    "labels": Target({"map.csv": "label,concept,note\na,ZZ:1,GUESS\nb,pear,"}, lambda path, _: read_label_map(path)),
    "photo-table": Target(PHOTO_TABLES, _read_photo_table),
    "measurements": Target(MEASUREMENTS, lambda path, _: read_samples(path)),
    "photo-folders": Target(PHOTO_FOLDERS, _read_photo_folders),
    "arrays": _npz(DATA, lambda path: "".join(read_samples(path).label_names).encode()),
    "latents": _npz(LATENTS, _score),
    "tiff": Target(TIFFS, lambda path, _: open_image(path)),
    "settings": Target(SETTINGS, lambda path, _: Config.given(path, {})),
    "run": Target({"run.json": json.dumps(RECORD)}, _read_run),
}
