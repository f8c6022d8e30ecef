"""No command replaces an input, believes an edited run, or leaves half a file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hastcw
from hastcw import HastcwError
from hastcw.cli.app import main
from tests.tiny import train

FORMAT_1 = Path(__file__).parents[1] / "released/format-1/head-tree"
ONTOLOGY = """@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
<urn:x:{0}> a owl:Class . <urn:x:{0}1> a owl:Class ; rdfs:subClassOf <urn:x:{0}> .
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="1"):
        main([str(argument) for argument in arguments])
    return capsys.readouterr().err


@pytest.fixture(scope="module")
def project(colour_images, tmp_path_factory):
    """Photos with a table, a run that was trained from it, and other inputs that lie where outputs might go."""
    top = tmp_path_factory.mktemp("project")
    photos = shutil.copytree(colour_images / "train", top / "photos")
    rows = [f"{path.relative_to(photos).as_posix()},{path.parent.name}" for path in sorted(photos.rglob("*.png"))]
    for name in ("metadata.csv", "mistakes.csv"):
        (photos / name).write_text("\n".join(["path,label", *rows]))
    run = train(photos / "mistakes.csv", top / "run", epochs=1)
    (top / "mine").mkdir()
    shutil.copy(run.folder / "tree.json", top / "mine")
    for name in ("a.png", "a.explained.png"):
        shutil.copy(photos / "Weed/Parkinsonia/0.png", top / "mine" / name)
    np.savez(top / "rows.npz", x=np.eye(4), labels=list("aabb"))
    (top / "part.owl").write_text(ONTOLOGY.format("b"))
    (top / "whole.ttl").write_text(ONTOLOGY.format("a") + f"<urn:x> owl:imports <{(top / 'part.owl').as_uri()}> .")
    return top


@pytest.mark.parametrize(
    ("command", "spared"),
    [
        ("train photos --tree run --out run --overwrite", "tree.json"),
        ("train photos --backbone small-cnn --weights run/model.safetensors --out run --overwrite", "safetensors"),
        ("tree whole.ttl --out part.owl --overwrite", "part.owl"),
        ("tree mine/tree.json --out photos/../mine/tree.json --overwrite", "tree.json"),
        ("score run --csv photos/mistakes.csv --overwrite", "mistakes.csv"),
        ("audit photos --backbone small-cnn --csv photos/metadata.csv --overwrite", "metadata.csv"),
        ("embed run rows.npz --out rows.npz --overwrite", "rows.npz"),
        ("report run --out report.html --tables photos --overwrite", "mistakes.csv"),
        ("predict run mine/a.png mine/a.explained.png --explain mine --overwrite", "a.explained.png"),
    ],
)
def test_input_is_never_written_over(project, monkeypatch, capsys, command, spared):
    monkeypatch.chdir(project)
    before = contents(project)
    assert f"{spared} is being read" in refusal(capsys, *command.split())
    assert contents(project) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("score run --csv {}/t.csv", "t.csv"),
        ("embed run photos --out {}/z.npz", "z.npz"),
        ("audit photos --backbone small-cnn --image-size 16 --csv {}/a.csv", "a.csv"),
        ("predict run mine/a.png --explain {}", "a.explained.png"),
        ("export run --out {}/m.pt2", "m.pt2"),
        ("report run --out {}/r.html", "r.html"),
        ("report run --out {0}/r.html --tables {0}", "concepts.csv"),
    ],
)
def test_a_file_in_the_way_is_replaced_only_with_overwrite(project, tmp_path, monkeypatch, capsys, command, name):
    monkeypatch.chdir(project)
    (tmp_path / name).write_text("old")
    arguments = [word.format(tmp_path) for word in command.split()]
    assert f"{name} exists" in refusal(capsys, *arguments)
    assert contents(tmp_path) == {tmp_path / name: b"old"}
    main([*arguments, "--overwrite"])
    assert (tmp_path / name).read_bytes() != b"old"


def test_pictures_that_explain_saved_among_the_photos_are_no_samples(project, tmp_path):
    photos = shutil.copytree(project / "photos/Fruit", tmp_path / "photos")
    before, first = hastcw.check(photos).samples, next(photos.rglob("0.png"))
    main(["predict", str(project / "run"), str(first), "--explain", str(first.parent)])
    assert len(list(photos.rglob("*.png"))) == len(before) + 1
    assert hastcw.check(photos).samples == before


def test_python_spares_a_source_too(project):
    with pytest.raises(HastcwError, match="never overwritten"):
        train(project / "photos", project / "run", tree=project / "run/tree.json", overwrite=True)


def edited(folder, copy, edit):
    record = shutil.copytree(folder, copy) / "run.json"
    record.write_text(edit(json.dumps(json.loads(record.read_bytes()))))
    return copy


@pytest.mark.parametrize("setting", ["image_size", "dimensions"])
def test_edited_setting_is_refused(head_run, tmp_path, setting):
    run = edited(head_run.folder, tmp_path / "run", lambda text: text.replace(f'"{setting}": 16', f'"{setting}": 32'))
    with pytest.raises(HastcwError, match=r"run\.json has been edited"):
        hastcw.load(run)


def test_record_that_was_only_reformatted_opens(head_run, tmp_path):
    run = edited(head_run.folder, tmp_path / "run", lambda text: text.replace(": 1.0,", ": 1,"))
    assert hastcw.load(run).config == head_run.config


@pytest.mark.parametrize("setting", ["image_size", "dimensions"])
def test_edited_run_of_format_1_is_refused(tmp_path, setting):
    run = edited(FORMAT_1, tmp_path / "run", lambda text: text.replace(f'"{setting}": ', f'"{setting}": 1', 1))
    with pytest.raises(HastcwError, match="edited"):
        hastcw.load(run, device="cpu").model  # noqa: B018


@pytest.mark.parametrize("word", ["hastcw", "library", "name", "preprocessing", "std"])
def test_damaged_backbone_of_format_1_is_refused(tmp_path, word):
    run = edited(FORMAT_1, tmp_path / "run", lambda text: text.replace(f'"{word}"', '"other"'))
    with pytest.raises(HastcwError, match=r"damaged:\n.*run\.json: backbone"):
        hastcw.load(run)


def test_record_without_its_seal_is_refused(head_run, tmp_path):
    with pytest.raises(HastcwError, match="has been edited"):
        hastcw.load(edited(head_run.folder, tmp_path / "run", lambda text: text.replace('"seal"', '"other"')))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export run --overwrite --out", "m.pt2"),
        ("score run --overwrite --csv", "t.csv"),
        ("tree run --overwrite --out", "t.owl"),
    ],
)
def test_failed_write_names_its_file_and_leaves_the_old_one(project, tmp_path, monkeypatch, capsys, command, name):
    resource = pytest.importorskip("resource")
    monkeypatch.chdir(project)
    (tmp_path / name).write_text("old")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # or the limit would leave a cut .pyc behind
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        error = refusal(capsys, *command.split(), tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"error: {tmp_path / name}: File too large" in error
    assert contents(tmp_path) == {tmp_path / name: b"old"}
