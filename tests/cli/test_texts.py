"""Every command on a table of texts, and a model that has no data at all."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import pytest

import hastcw
from hastcw.cli.app import main
from tests.tiny import write_images
from tests.tiny_encoders import paired_model, sentence_model
from tests.trees import orchard

WORDINGS = [" ".join(words) for words in combinations(["ripe", "small", "fresh", "wild"], 2)]
ROWS = [(f"{words} {name}", name) for name in orchard().classes for words in WORDINGS]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sentence_model(Path("encoder"))
    hastcw.save_tree(orchard(), "tree.yaml")
    Path("texts.csv").write_text("\n".join(map(",".join, [("text", "label"), *ROWS])))


def printed(capsys, command):
    capsys.readouterr()
    main([*command.split(), "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("method", ["prior", "tree --epochs 60"])
def test_texts_pass_through_every_command(capsys, method):
    assert len(printed(capsys, "check texts.csv --tree tree.yaml")["samples"]) == 42
    assert printed(capsys, "audit texts.csv --tree tree.yaml --backbone encoder")["scores"]["top1"] > 0.9
    main(f"train texts.csv --tree tree.yaml --backbone encoder --out run --method {method}".split())
    shutil.rmtree("encoder")  # since a run holds its own copy
    assert printed(capsys, "score run")["top1"] > 0.8
    answers = printed(capsys, "predict run texts.csv --evidence")
    assert [answer["image"] for answer in answers] == [text for text, _ in ROWS]
    assert sum(answer["predicted"] == label for answer, (_, label) in zip(answers, ROWS, strict=True)) > 38
    main(["predict", "run", "a ripe mango", "--explain", "why"])
    assert [file.name for file in Path("why").iterdir()] == ["a_ripe_mango.explained.png"]
    main(["embed", "run", "texts.csv", "--out", "z.npz"])
    assert len(hastcw.Latents.load("z.npz").z) == 42
    main(["report", "run", "--out", "report.html"])
    assert "held-out texts" in Path("report.html").read_text(encoding="utf-8")


def test_the_estimator_takes_strings():
    model = hastcw.ConceptClassifier(orchard(), backbone="encoder").fit(*zip(*ROWS, strict=True))
    assert model.predict(["ripe bosc", "fuji"]).tolist() == ["Bosc", "Fuji"]


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_the_ontology_alone_makes_a_model_that_claims_nothing(capsys):
    main(
        [
            "train",
            "--tree",
            "tree.yaml",
            "--inputs",
            "text",
            "--classes",
            "all",
            "--backbone",
            "encoder",
            "--out",
            "run",
        ]
    )
    (answer,) = printed(capsys, "predict run mango")
    assert (answer["predicted"], answer["unseen"], answer["familiarity"]) == ("Mango", True, None)
    run = hastcw.load("run")
    assert run.embed("texts.csv").score(run.tree)["top1_unseen"] > 0.9
    with pytest.raises(hastcw.HastcwError, match="no labelled samples to hold out"):
        run.score()


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
def test_photos_need_no_data_either_if_the_encoder_reads_captions():
    paired_model(Path("siglip"), "Siglip")
    run = hastcw.train(tree="tree.yaml", inputs="photos", classes="all", backbone="siglip", out="run")
    assert len(run.predict(write_images(Path("photos"), sizes={"": 1}))) == 6
    with pytest.raises(hastcw.HastcwError, match="only the concepts' words can teach"):
        hastcw.train(tree="tree.yaml", inputs="photos", classes="all", backbone="small-cnn", out="other")


def test_no_data_names_all_that_is_missing():
    with pytest.raises(hastcw.HastcwError, match=r"(?s)--inputs text.*--classes all"):
        hastcw.train(tree="tree.yaml", out="run")


@pytest.mark.parametrize("word", ["encoder", "new.json", "my nwe texts.csv"])
def test_the_name_of_a_folder_or_a_missing_file_is_not_taken_for_a_text(capsys, word):
    hastcw.train("texts.csv", "tree.yaml", backbone="encoder", out="run")
    with pytest.raises(SystemExit):
        main(["predict", "run", word])
    assert word in capsys.readouterr().err.split("error:")[1]
