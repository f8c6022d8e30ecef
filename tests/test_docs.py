"""The README and the pages under docs/: their links lead somewhere, and their examples run as they are printed."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

import hastcw
from hastcw.cli.app import app, main
from hastcw.encoders.backbones import load_backbone
from tests.cells import TREE, counts
from tests.tiny import clusters, write_images
from tests.trees import orchard

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(block):
    lines = re.findall(r"^(?:\$ )?hastcw (.*)", block.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def follow(examples, **names):
    """Run the Python and the commands in order, and give the names that the Python leaves."""
    names |= {"hastcw": hastcw, "numpy": np}
    for language, block in examples:
        if language == "python":
            exec(block, names)
        else:
            for arguments in commands(block):
                main(arguments)
    return names


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """The x and labels that the pages speak of, in a folder with their ontology."""
    monkeypatch.chdir(tmp_path)
    hastcw.save_tree(tree := orchard(), "plants.owl")
    labels = list(tree.classes) * 15
    return {"x": clusters(tree, [[label] for label in labels]), "labels": labels}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", text(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(re.findall(r"\((docs/[^)#]*)", text("README.md")))


def test_every_printed_command_parses():
    printed = [words for page in PAGES for _, block in FENCE.findall(text(page)) for words in commands(block)]
    assert printed
    for arguments in printed:
        assert app.parse_args(arguments, exit_on_error=False)[0].__name__ == arguments[0]


def test_the_readmes_examples_run(rows, monkeypatch, capsys):
    # The default backbone is a download, and tests/cli/test_train.py runs the demo.
    monkeypatch.setattr(
        "hastcw.encoders.backbones.load_backbone", lambda *_, **__: load_backbone("small-cnn", image_size=16)
    )
    photos = write_images(Path("photos"))
    shutil.copy(photos / "test/Fruit/Apple/Fuji/0.png", "apple.jpg")
    shutil.copy(photos / "test/Fruit/Pear/Bosc/0.png", "pear.jpg")
    Image.new("RGB", (18, 18), "white").save("leaf.jpg")
    answers, _install, *others = FENCE.findall(text("README.md"))

    names = follow([*others, answers], **rows)

    out = capsys.readouterr().out
    assert re.search(r"^pear.jpg: .*Bosc.*\n  evidence: .*Bosc \+.*; for the runner-up", out, re.MULTILINE)
    assert "leaf.jpg: unfamiliar: unlike the training data" in out
    assert re.search(r"^apple.jpg: .*Fuji", out, re.MULTILINE)
    assert "Fuji" in Path("report.html").read_text(encoding="utf-8")
    assert names["model"].score(rows["x"], rows["labels"]) > 0.9
    assert names["scores"]["cpcc"] > 0.9


def test_the_examples_on_embeddings_run(rows, capsys):
    np.savez("new.npz", x=clusters(orchard(), [["Mango"]], noise=0))
    names = follow(FENCE.findall(text("docs/embeddings.md")), **rows)
    assert re.search(r"^0: Fruit .* > Mango", capsys.readouterr().out, re.MULTILINE)
    assert names["run"].score()["top1"] > 0.9
    assert names["model"].score(rows["x"], rows["labels"]) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_the_page_on_cells_ends_in_a_coloured_umap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    named = {"Mango": "B cell"}
    hastcw.save_tree(
        hastcw.ConceptTree(replace(one, name=named.get(one.id, one.name)) for one in TREE.concepts), "cl.owl"
    )
    reference, new = counts(), counts(5, seed=1)
    reference.obs["cell_type"] = reference.obs["kind"]
    reference.write_h5ad("reference.h5ad")
    new.write_h5ad("new.h5ad")

    cells = follow(FENCE.findall(text("docs/cells.md")))["cells"]

    expected = [named.get(kind, kind) for kind in new.obs["kind"]]
    assert (
        cells.obs["hastcw_name"].tolist() == anndata.read_h5ad("annotated.h5ad").obs["hastcw_name"].tolist() == expected
    )
    assert {label.get_text() for label in pyplot.gcf().axes[0].get_legend().get_texts()} == set(expected)


def test_the_examples_on_another_models_latents_agree(rows, capsys):
    names = follow(FENCE.findall(text("docs/other-models.md")), z=rows["x"], labels=rows["labels"])
    assert re.search(rf"^CPCC +{names['scores']['cpcc']:.3f}", capsys.readouterr().out, re.MULTILINE)


def test_the_long_form_of_yaml_says_what_its_comments_say(tmp_path):
    (tmp_path / "tree.yaml").write_text(
        next(block for _, block in FENCE.findall(text("docs/trees.md")) if "P1" in block)
    )
    tree = hastcw.load_tree(tmp_path / "tree.yaml", parents="one")
    assert [tree[name].parent for name in ("Quince", "Apple", "Pear")] == ["P1"] * 3
    assert (tree["Apple"].synonyms, tree.labels) == (("Malus",), {"pear_photos": "Pear"})
