import base64
import csv
import gzip
import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hastcw
from hastcw import HastcwWarning
from hastcw.cli.app import main
from hastcw.encoders.transforms import Preprocessing
from hastcw.explain import layout, matrices, page, photos, sections, tanglegram, trees
from hastcw.graph.tree import ConceptTree
from tests import tiny
from tests.explain.awkward import FILE, NAMES, TEXTS
from tests.explain.pages import words_in
from tests.trees import orchard


def _report(tmp_path, given, **options):
    hastcw.report(given, tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def _photos(text):
    return re.findall(r"data:image/webp;base64,[^\"]+", text)


def _data(text):
    return json.loads(gzip.decompress(base64.b64decode(re.search('type="application/gzip">(.*?)</script>', text)[1])))


def _table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_verdict_comes_first_and_two_runs_share_each_photo(head, plain, tmp_path):
    text = _report(tmp_path, [head, plain])
    words = words_in(text)
    order = [
        "Which is better?",
        "Do the data support this ontology?",
        "Does the model follow it?",
        "Is the model good?",
        "93.3% of the held-out photos",
        "look at first",
        "Confusion matrix",
    ]
    assert [words.index(phrase) for phrase in order] == sorted(words.index(phrase) for phrase in order)
    assert len(_photos(text)) == len(set(_photos(text))) == 30
    assert "These runs have different trees, so" in words
    assert "The plain method ties no axis" in words
    assert "Sibling < cousin cannot be measured: no class with samples has both a sibling and a cousin" in words
    assert text.count("<figure") == text.count("<figcaption") == 18


def test_too_much_is_sampled_and_each_figure_says_so(head, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_FEWEST_DOTS", 1)
    monkeypatch.setattr(page, "_ACTIVATION_BYTES", 120)
    for module, limit in [
        (matrices, "MOST_ROWS"),
        (trees, "MOST_ROWS"),
        (tanglegram, "MOST_LEAVES"),
        (sections, "MOST_GALLERY_ROWS"),
    ]:
        monkeypatch.setattr(module, limit, 4)
    words = words_in(_report(tmp_path, head))
    assert words.count("12 of the 30 ") == 2
    assert words.count("The 6 classes, gathered into 4 concepts") == 2
    assert words.count("4 of 10 concepts: the weakest") == 2
    assert "The 4 of 10 axes" in words


def test_photos_shrink_to_fit_the_pages_budget(real_data):
    album = photos.Album()
    for path in sorted((real_data / "grocery/test/Fruit/Kiwi").iterdir())[:20]:
        album.add(path, photos.TILE, Preprocessing())
    uris = album.develop(30_000)
    assert len(set(uris)) == 20
    assert 15_000 < sum(map(len, uris)) <= 30_000


def test_the_whole_page_keeps_to_its_size_with_every_photo(head, tmp_path, monkeypatch):
    """The photos are swapped for large ones of noise, which compress badly."""
    rng, most = np.random.default_rng(0), len(page._vega().encode()) + 300_000
    for path in map(Path, head.latents.paths):
        (copy := tmp_path / path.relative_to(head.record.images)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(300, 300, 3), dtype=np.uint8)).save(copy)
    monkeypatch.setattr(page, "_PAGE_BYTES", most)
    monkeypatch.setattr(page, "_FEWEST_PHOTO_BYTES", 0)
    text = _report(tmp_path, head, images=tmp_path)
    assert most - 100_000 < len(text.encode()) <= most
    assert len(_photos(text)) == 30


def test_moved_photos_are_reported_and_can_be_pointed_at(tmp_path, capsys):
    run = tiny.train(tiny.write_images(tmp_path / "old", sizes={"train": 4, "test": 2}), tmp_path / "run", epochs=1)
    shutil.move(tmp_path / "old", tmp_path / "new")
    with pytest.warns(HastcwWarning, match="12 of the 12 held-out photos"):
        text = _report(tmp_path, run)
    assert "--images NEW_FOLDER" in words_in(text)
    assert not _photos(text)

    command = ["report", str(run.folder), "--out", str(tmp_path / "report.html"), "--overwrite", "--images"]
    with pytest.raises(SystemExit, match="1"):
        main([*command, str(tmp_path / "new/train/Weed")])
    assert f"the folder that was {tmp_path / 'old'}" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == text

    main([*command, str(tmp_path / "new")])
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(_photos(text)) == 12
    # Of five places, a class fills two, and a branch of two classes four.
    assert sorted(re.findall(r'data-unavoidable="(\d)"', text)) == ["0", *"111", *"333333"]
    assert "NEW_FOLDER" not in text


def test_one_class_and_one_photo_give_a_sensible_page(single, tmp_path):
    words = words_in(_report(tmp_path, single))
    assert "With one class, there is nothing to tell apart." in words
    assert "tested on 1 photo of 1 class." in words
    assert not re.search(r"\b(nan|None\b[^, ])", words)


def test_an_inner_class_an_untested_class_and_too_few_axes_give_a_whole_page(tmp_path):
    images = tiny.write_images(tmp_path / "photos", dict(zip("abcdef", tiny.COLOURS.values(), strict=True)))
    shutil.rmtree(images / "test/f")
    classes = dict(zip("abcdef", ["Apple", "Fuji", "Melrose", "Mango", "Snake Weed", "Parkinsonia"], strict=True))
    with pytest.warns(HastcwWarning):
        run = tiny.train(images, tmp_path / "run", tree=ConceptTree(orchard(), classes), epochs=1, dimensions=4)
    text = _report(tmp_path, run)
    assert text.count("data-chart=") == 8 + 6 * 2
    assert text.count('class="concept"') == 4
    with pytest.raises(hastcw.HastcwError, match="too few channels"):
        hastcw.explain.concept_plane(run, "Fuji")


def test_runs_on_arrays_show_ids_with_several_parents_or_labels(graph_rows, label_rows, tmp_path):
    text = _report(tmp_path, [graph_rows, label_rows], tables=tmp_path)
    words = words_in(text)
    assert text.count("data-chart=") == 2 * (8 + 6 * 2)
    assert "photo" not in words
    assert all(
        phrase in words
        for phrase in ["drawn under one of them", "macro F1: the mean", "../<b>", "Under Tomato, Blight"]
    )
    answers = [
        zip(r.latents.paths, r.latents.labels, r.latents.predicted, strict=True) for r in (graph_rows, label_rows)
    ]
    wrong = {id_ for id_, true, given in chain(*answers) if {*true.split("|")} != {*given.split("|")}}
    assert {row["photo"] for row in _table(tmp_path / "mistakes.csv")} == wrong
    with pytest.raises(hastcw.HastcwError, match="has no photos"):
        _report(tmp_path, graph_rows, images=tmp_path)


def test_a_missed_label_is_not_said_to_be_taken_for_the_labels_that_were_found(label_rows, tmp_path):
    run = hastcw.load(label_rows.folder)
    labels = run.latents.labels
    run.latents = replace(run.latents, predicted=np.where(["Miner" in one for one in labels], "Miner", labels))
    text = _report(tmp_path, run)
    assert "Rust is missed" in words_in(text)
    assert not re.search("Mistaken mostly|takes for|is taken for Miner", words_in(text))
    assert _data(text)["runs"][0]["givenAs"] == "answered"


def test_texts_stay_out_of_the_run_folder_and_elsewhere_the_report_says_so(text_run, tmp_path, monkeypatch):
    assert _data(_report(tmp_path, text_run))["runs"][0]["samples"]["text"] == [*TEXTS]
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "another machine"))
    with pytest.warns(HastcwWarning, match="A run folder holds no texts"):
        text = _report(tmp_path, text_run.folder)
    assert "ripe" not in words_in(text) + json.dumps(_data(text))


def test_a_trained_head_keeps_the_texts_of_its_test_split(sentence_model_folder, tmp_path):
    split = np.resize(["test", "train", "val", "train"], len(TEXTS))
    data = {"x": [*TEXTS], "labels": [*TEXTS.values()], "split": split}
    run = hastcw.train(
        data, orchard(), out=tmp_path / "run", backbone=str(sentence_model_folder), epochs=1, device="cpu"
    )
    assert run.training_data.texts == [*TEXTS][::4]


def test_only_the_longest_texts_are_cut_to_fit_the_page():
    short, long = page._within(["a pear", "林檎" * 500], 300)
    assert short == "a pear"
    assert 200 < len(long.encode()) <= 300


def test_the_guarantee_and_familiarity_are_those_that_predict_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "FEWEST_FOR_UMAP", 1000)
    tree = orchard()
    labels, splits = np.tile(tree.classes, 60), np.repeat(["train", "val", "test"], 140)
    x = tiny.clusters(tree, [[label] for label in labels], noise=2)
    x[-3] = -x[-3]
    np.savez(tmp_path / "x.npz", x=x, labels=labels, split=splits)
    run = hastcw.train(tmp_path / "x.npz", tree, out=tmp_path / "run", device="cpu", **tiny.ARRAYS)
    text = _report(tmp_path, run)

    said = run.predict(x[280:], guarantee=0.9)
    above = [{None, *(concept.id for concept in tree.lineage(label))} for label in labels[280:]]
    true = np.mean([one.predicted in own for one, own in zip(said, above, strict=True)])
    specific = np.mean([one.predicted in tree.classes for one in said])
    assert 0 < specific < 1
    answered = [one.predicted in own for one, own in zip(said, above, strict=True) if one.predicted is not None]
    shares = rf"it answered {len(answered) / 140:.1%} of the samples, and {np.mean(answered):.1%} of those"
    assert re.search(rf"10% of the time, {shares} [^A]*? So {1 - true:.1%} [^A]*?{specific:.0%} name a", words_in(text))
    assert f"{np.mean([one.unfamiliar for one in said]):.0%} of the held-out samples are flagged" in words_in(text)
    familiarity = [said[row].familiarity for row in _data(text)["runs"][0]["orders"]["strangers"]]
    assert familiarity == sorted(familiarity)


def test_a_model_that_cannot_be_loaded_leaves_the_scores_and_says_why(graph_rows, tmp_path, monkeypatch):
    def refuse(*_):
        raise hastcw.HastcwError("Its backbone needs a package.")

    monkeypatch.setattr("hastcw.training.assembly.saved_model", refuse)
    words = words_in(_report(tmp_path, graph_rows.folder))
    assert "of the held-out samples get the right answer" in words
    assert "The evidence cannot be shown. Its backbone needs a package." in words


def test_stored_runs_of_format_1_report_and_say_what_they_lack(tmp_path):
    released = Path(__file__).parents[1] / "released/format-1"
    with pytest.warns(HastcwWarning, match="missing"):
        text = _report(tmp_path, [released / "head-tree", released / "inside-paper"])
    assert words_in(text).count("stored without the familiarity") == 2
    assert "the latents have no <code>familiarity</code>" in text
    head, inside = (run["samples"] for run in _data(text)["runs"])
    stored = json.loads((released / "answers.json").read_text(encoding="utf-8"))["head-tree"]["plain"][0]
    row = head["file"].index("test/Fruit/Apple/Fuji/0.png")
    assert head["probability"][row] == pytest.approx(stored["probability"], abs=2e-3)
    assert inside["bars"] is None
    assert all(0 <= value <= 1 for _, value, *_ in inside["path"][0])
    assert len(inside["path"][0]) >= 3


def test_names_stay_text_in_the_tables(awkward, tmp_path):
    text = _report(tmp_path, awkward, tables=tmp_path / "tables")
    concepts = _table(tmp_path / "tables/concepts.csv")
    assert {row["name"] for row in concepts} == {*NAMES} - {"=1+1"} | {"'=1+1"}
    assert {row["run"] for row in concepts} == {"'=<b>run"}
    assert f"test/f/{FILE}" in [row["photo"] for row in _table(tmp_path / "tables/mistakes.csv")]
    top1 = next(row for row in _table(tmp_path / "tables/scores.csv") if row["key"] == "top1")
    assert float(top1["value"]) == (awkward.latents.labels == awkward.latents.predicted).mean()
    assert sorted(_data(text)["runs"][0]["names"]) == sorted(NAMES)


def test_wrong_places_are_refused_together_and_nothing_is_lost(head, capsys):
    record = head.folder / "run.json"
    before = record.read_bytes()
    with pytest.raises(SystemExit, match="1"):
        main(["report", str(head.folder), "--out", str(record), "--images", "nowhere", "--tables", str(record)])
    assert re.findall(r"- (--\w+)", capsys.readouterr().err) == ["--out", "--images", "--tables"]
    assert record.read_bytes() == before


def test_the_figures_import_neither_torch_nor_umap():
    code = "import sys, hastcw; hastcw.explain.latent_map; sys.exit(bool({'torch', 'umap'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_photo_is_shown_as_each_runs_backbone_sees_it(tmp_path):
    picture = Image.new("RGB", (90, 30), "red")
    picture.paste("blue", (25, 0, 65, 30))
    picture.save(tmp_path / "wide.png")
    album = photos.Album()
    numbers = [album.add(tmp_path / "wide.png", photos.TILE, Preprocessing(fit=fit)) for fit in ("crop", "squash")]
    shown = [
        Image.open(io.BytesIO(base64.b64decode(album.develop(30_000)[number].split(",")[1]))) for number in numbers
    ]
    assert [np.argmax(image.getpixel((0, 0))) for image in shown] == [2, 0]


def test_the_page_holds_no_folder_of_the_machine(graph_rows, tmp_path, monkeypatch):
    """They could come by runs of one name, missing photos, a backbone's folder, the ids of rows, or an error."""
    home = tmp_path / "Jo Private"
    run = tiny.train(tiny.write_images(home / "photos", sizes={"train": 4, "test": 2}), home / "a/rows", epochs=1)
    shutil.rmtree(home / "photos")
    run.record.config = run.record.config.model_copy(update={"backbone": f"hf:{home}/vit", "weights": home / "w.pt"})
    rows = hastcw.load(shutil.copytree(graph_rows.folder, home / "b/rows"))
    rows.latents = replace(rows.latents, paths=[f"{home}/data/{row}.png" for row in range(len(rows.latents.z))])

    def refuse(*_):
        raise hastcw.HastcwError(f"{home}/b/rows/model.safetensors is damaged.")

    monkeypatch.setattr("hastcw.training.assembly.saved_model", refuse)
    with pytest.warns(HastcwWarning, match="missing"):
        text = _report(tmp_path, [run, rows])
    assert "Private" not in text[text.index("<title>") : text.index("</main>")] + json.dumps(_data(text))
    assert all(words in words_in(text) for words in ["a/rows", "b/rows", "hf:vit", "model.safetensors is damaged"])


def test_a_solved_model_has_no_training_curves_and_no_settings_of_a_network(tmp_path):
    labels = np.tile(orchard().classes, 5)
    run = hastcw.train((tiny.clusters(orchard(), labels[:, None].tolist()), labels), orchard(), out=tmp_path / "run")
    words = words_in(_report(tmp_path, run))
    assert "cross-validated in 5 folds on 35 samples" in words
    assert "R-precision" in words
    assert not re.search("How training went|epoch|learning_rate", words)
    with pytest.raises(hastcw.HastcwError, match="no training curves"):
        hastcw.explain.training_curves(run)


def test_an_example_is_explained_by_its_held_out_answer_and_not_by_the_saved_model(head, tmp_path):
    """Other photos in these ones' places stand for a model that has since learned from them."""
    for path in map(Path, head.latents.paths):
        (copy := tmp_path / path.relative_to(head.record.images)).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (18, 18), "white").save(copy)
    texts = _report(tmp_path, head), _report(tmp_path, head, images=tmp_path)
    stored, swapped = (re.findall("<h4>(Why it beat .*?)</h4>", text) for text in texts)
    assert stored == swapped
    assert len(set(stored)) > 1
