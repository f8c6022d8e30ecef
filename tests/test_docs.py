"""The README and the pages under docs/: their links lead somewhere, and their examples run as they are printed.

Each page is run from top to bottom, in a folder of tiny stand-ins for the files that it names. A new page is found by
itself. If it names a new file, add that to `stand_ins`.
"""

import csv
import re
import shlex
import shutil
import textwrap
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from matplotlib import pyplot
from PIL import Image
from sklearn.metrics import roc_auc_score
from timm.models.resnet import BasicBlock, ResNet

import hastcw
from hastcw.cli.app import app, main
from hastcw.encoders.backbones import load_backbone
from hastcw.encoders.sentence_model import SentenceModel
from hastcw.training.config import Config
from tests.cells import counts
from tests.tiny import clusters, write_images
from tests.tiny_encoders import sentence_model
from tests.trees import orchard

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *(?:```|~~~)(.*?)\n(.*?)^ *(?:```|~~~)", re.DOTALL | re.MULTILINE)
DATA_LANGUAGES = {"text", "csv", "json", "toml"}
NOT_RUN = {
    "pip install": "installs hastcw",
    "make test": "runs these tests",
    "hastcw demo": "is slow, and tests/cli/test_demo.py runs it",
    "hastcw serve": "runs until it is stopped, and tests/review/test_browser.py runs it",
    "torchrun": "is slow, and tests/runs/test_train.py runs it",
}
"""The starts of the shell lines that are not run, each with the reason."""

TREE = orchard()
LABELS = list(TREE.classes) * 15
X = clusters(TREE, [[label] for label in LABELS])
ADJECTIVES = ["ripe", "small", "fresh", "wild", "a"]
TEXTS = [f"{ADJECTIVES[row % 5]} {ADJECTIVES[row // 35]} {label}" for row, label in enumerate(LABELS)]


def blocks(page):
    return [(language, textwrap.dedent(block)) for language, block in FENCE.findall(page.read_text(encoding="utf-8"))]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shell_lines(language, block):
    """In a console block, the lines with no prompt are output."""
    pattern = {"sh": r"^([^#\n].*)", "console": r"^\$ (.*)"}.get(language)
    return re.findall(pattern, block.replace("\\\n", ""), re.MULTILINE) if pattern else []


def run_line(line):
    program, *words = shlex.split(line, comments=True)
    if line.startswith(tuple(NOT_RUN)):
        if "hastcw" in (program, *words):
            app.parse_args(words if program == "hastcw" else words[words.index("hastcw") + 1 :], exit_on_error=False)
        return
    assert program == "hastcw", f"`{line}` cannot be run. Give the reason in NOT_RUN."
    main([str(found) for word in words for found in (sorted(Path().glob(word)) if "*" in word else [word])])


def run_page(page, names, trained):
    """Run the examples in order. A run that a page reads before it trains one is a copy of one in `trained`."""
    copies = set()

    def provide_runs(code):
        written = set(re.findall(r'(?:--out |out="|save\(")(runs/[\w-]+)', code))
        for run in written & copies:
            shutil.rmtree(run)
        copies.difference_update(written)
        for run in set(re.findall(r"runs/[\w-]+", code)) - written:
            if not Path(run).exists():
                shutil.copytree(trained / ("t" if run == "runs/t" else "a"), run)
                copies.add(run)

    for language, block in blocks(page):
        if language == "python":
            provide_runs(block)
            exec(block, names)
        elif language == "yaml":
            Path("example.yaml").write_text(block, encoding="utf-8")
            names["yaml_tree"] = hastcw.load_tree("example.yaml", parents="one")
        elif language in ("sh", "console"):
            assert shell_lines(language, block), f"This block has no command:\n{block}"
            for line in shell_lines(language, block):
                provide_runs(line)
                run_line(line)
        else:
            assert language in DATA_LANGUAGES, f"A block in {language!r} is not run. Mark it sh, python or text."


def write_photos(folder):
    photos = write_images(folder / "photos")
    for name, kind in {"pear": "Pear/Bosc", "new": "Pear/Anjou", "photo": "Pear/Bosc"}.items():
        shutil.copy(photos / f"test/Fruit/{kind}/0.png", folder / f"{name}.jpg")
    Image.new("RGB", (18, 18), "white").save(folder / "leaf.jpg")
    files = sorted(path.relative_to(folder).as_posix() for path in photos.glob("train/**/*.png"))
    stresses = {"rust": [int("Fruit" in file) for file in files], "miner": [int("Pear" in file) for file in files]}
    pd.DataFrame({"id": files} | stresses).to_csv(folder / "published.csv", index=False)
    (folder / "stresses.yaml").write_text("Stress: [rust, miner]\n")


def write_grocery(folder):
    """Three kinds of produce and a carton, and two ontologies that hold the concepts of the real label map."""
    shutil.copytree(ROOT / "ontologies", folder / "ontologies")
    with (ROOT / "ontologies/grocery-foodon-labels.csv").open(encoding="utf-8") as file:
        ids = {row["concept"].replace(":", "_") for row in csv.DictReader(file)}
    axioms = "\n".join(f"SubClassOf(:{id_} :PO_0009001)" for id_ in sorted(ids))
    (folder / "foodon.ofn").write_text(f"Prefix(:=<http://purl.obolibrary.org/obo/>)\nOntology(\n{axioms}\n)\n")
    (folder / "po.obo").write_text("format-version: 1.2\n\n[Term]\nid: PO:0009001\nname: fruit\n")
    colours = {"Anjou": (40, 220, 40), "Pink-Lady": (220, 40, 40), "Aubergine": (40, 40, 220), "Milk": (220, 220, 220)}
    write_images(folder / "grocery", colours, {"train": 4, "test": 2})


def write_rows(folder):
    """Texts, cells, measurements and embeddings."""
    (folder / "industries.csv").write_text("id,parent\n" + "".join(f"{one.id},{one.parent or ''}\n" for one in TREE))
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv(folder / "texts.csv", index=False)
    pd.DataFrame({"text": [f"photo of {label}" for label in TREE.classes]}).to_csv(folder / "new.csv", index=False)
    cell_types = (replace(one, name=one.name.replace("Mango", "B cell")) for one in TREE)
    hastcw.save_tree(hastcw.ConceptTree(cell_types), folder / "cl.owl")
    reference = counts()
    reference.obs["cell_type"] = reference.obs["kind"]
    reference.write_h5ad(folder / "reference.h5ad")
    counts(5, seed=1).write_h5ad(folder / "new.h5ad")
    leaves = pd.DataFrame(X[:, :3], columns=["length", "width", "mass"]).assign(species=LABELS)
    leaves.to_excel(folder / "leaves.xlsx", index=False)
    np.savez(folder / "new.npz", x=clusters(TREE, [["Mango"]], noise=0))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder with the pages' inputs in `files/`, and a run on photos and one on texts. No encoder is downloaded."""
    folder = tmp_path_factory.mktemp("manual")
    files = folder / "files"
    write_photos(files)
    write_grocery(files)
    write_rows(files)
    plants = (replace(one, synonyms=("disease",)) if one.id == "Weed" else one for one in TREE)
    hastcw.save_tree(hastcw.ConceptTree(plants), files / "plants.owl")
    sentence_model(folder / "encoder")
    load_sentence_model = SentenceModel.load
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SentenceModel, "load", lambda _: load_sentence_model(str(folder / "encoder")))
        patch.setattr(
            "hastcw.encoders.backbones.load_backbone", lambda *_, **__: load_backbone("small-cnn", image_size=16)
        )
        hastcw.train(files / "photos", files / "plants.owl", out=folder / "a")
        run = hastcw.train(files / "texts.csv", files / "industries.csv", out=folder / "t")
        table = run.table([f"query {text}" for text in TEXTS], check=30)
        table.labels[:] = np.where(table.check, LABELS, "").tolist()
        table.save(files / "reviewed.csv")
        yield folder


def variables(page):
    """The Python names that a page's prose introduces."""
    names = {"hastcw": hastcw, "x": X, "z": X, "texts": TEXTS, "labels": LABELS}
    if page.name == "own-loop.md":
        torch.manual_seed(0)
        images = torch.randn(7, 3, 8, 8).repeat(285, 1, 1, 1) + 0.3 * torch.randn(7 * 285, 3, 8, 8)
        names |= {"x": torch.from_numpy(X), "names": LABELS, "images": list(images), "image_labels": LABELS * 19}
        names["resnet"] = ResNet(BasicBlock, [1, 1, 1, 2], channels=(8, 8, 8, 16), num_classes=len(TREE))
    return names


def check_readme(names, out):
    assert re.search(r"^pear.jpg: .*Bosc.*\n  evidence: .*Bosc \+.*; for the runner-up", out, re.MULTILINE)
    assert "leaf.jpg: unfamiliar: unlike the training data" in out
    assert "Do the data support this ontology?" in out
    assert "predicted" in Path("answers.csv").read_text(encoding="utf-8")
    assert "Fuji" in Path("report.html").read_text(encoding="utf-8")
    assert names["model"].score(X, LABELS) > 0.9
    assert names["scores"]["cpcc"] > 0.9


def check_photos(names, out):
    assert re.search(r"^new.jpg: .*Anjou.*\n  evidence: ", out, re.MULTILINE)
    assert names["run"].score()["top1"] > 0.9
    assert set(hastcw.load("runs/produce").classifier.classes_) == {"Anjou", "Pink-Lady", "Aubergine"}


def check_texts(names, out):
    assert names["model"].predict(["small ripe mango"]).tolist() == ["Mango"]


def check_cells(names, out):
    expected = [kind.replace("Mango", "B cell") for kind in names["cells"].obs["kind"]]
    for cells in names["cells"], anndata.read_h5ad("annotated.h5ad"):
        assert cells.obs["hastcw_name"].tolist() == expected
    assert {label.get_text() for label in pyplot.gcf().axes[0].get_legend().get_texts()} == set(expected)
    assert re.search(r"^0: Fruit .* > Mango", out, re.MULTILINE)
    assert min(names["run"].score()["top1"], names["model"].score(X, LABELS)) > 0.9


def check_other_models(names, out):
    assert re.search(rf"^CPCC +{names['scores']['cpcc']:.3f}", out, re.MULTILINE)


def check_own_loop(names, out):
    for label in TREE.classes:
        assert roc_auc_score(names["y"] == names["tree"].ids.index(label), names["activations"][label]) > 0.9
    session = onnxruntime.InferenceSession("model.onnx")
    (concepts,) = session.run(["concepts"], {session.get_inputs()[0].name: names["x"][:5].numpy()})
    np.testing.assert_allclose(concepts[:, 0], names["activations"]["Fruit"][:5], atol=1e-4)


def check_trees(names, out):
    tree = names["yaml_tree"]
    assert [tree[name].parent for name in ("Quince", "Apple", "Pear")] == ["P1"] * 3
    assert (tree["Apple"].synonyms, tree.labels) == (("Malus",), {"pear_photos": "Pear"})


def check_reviewing(names, out):
    assert pd.read_csv("answers.csv")["name"].tolist() == list(TREE.classes)
    assert pd.read_csv("second.csv")["label"].count() == 30
    assert "Of 105 rows, a reviewer labelled 30 and the model the other 75." in out
    assert names["better"].classifier.score(TEXTS, LABELS) > 0.9


CHECKS = {
    "reviewing.md": check_reviewing,
    "README.md": check_readme,
    "photos.md": check_photos,
    "texts.md": check_texts,
    "cells.md": check_cells,
    "other-models.md": check_other_models,
    "own-loop.md": check_own_loop,
    "trees.md": check_trees,
}
"""What a page's examples must give, besides running: from the names that they leave, and from what they print."""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, stand_ins, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(stand_ins / "files", tmp_path / "page"))
    pyplot.switch_backend("agg")
    run_page(page, names := variables(page), stand_ins)
    if check := CHECKS.get(page.name):
        check(names, capsys.readouterr().out)


@pytest.mark.parametrize("block", ["```bash\nhastcw --help", "```sh\nls", "  ```\n  hastcw", "```console\nhastcw"])
def test_a_block_that_is_not_run_fails(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"{block}\n```\n")
    with pytest.raises(AssertionError, match=r"not run|cannot be run|no command"):
        run_page(page, {}, tmp_path)


def test_no_check_has_outlived_its_page():
    assert CHECKS.keys() <= {page.name for page in PAGES if blocks(page)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_docstrings_and_messages_name_exist():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "hastcw").rglob("*.py"))
    assert set(re.findall(r"docs/([\w-]+\.md)", sources)) <= {page.name for page in PAGES}


def test_the_readme_leads_to_every_page():
    assert {page.name for page in PAGES[1:]} <= set(re.findall(r"\(docs/([^)#]*)", prose(PAGES[0])))


def test_the_page_on_training_names_every_setting():
    assert Config.model_fields.keys() <= set(re.findall(r"`(\w+)`", prose(ROOT / "docs/training.md")))
