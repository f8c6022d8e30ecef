"""Every command on an .h5ad, and the answers' way back into one."""

import json
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hastcw
from hastcw import HastcwError
from hastcw.cli.app import main
from hastcw.data.columns import Columns
from hastcw.data.matrix import Matrix, dense
from hastcw.data.reading import read_inputs, read_unsplit
from tests.cells import TREE, counts

CELLS, QUERY = counts(), counts(3, seed=1)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hastcw.save_tree(TREE, "tree.yaml")
    CELLS.copy().write_h5ad("cells.h5ad")
    QUERY[:, ::-1].copy().write_h5ad("query.h5ad")


@pytest.fixture
def run():
    return hastcw.train("cells.h5ad", TREE, columns="label=kind", out="run")


def printed(capsys, command):
    capsys.readouterr()
    main(command.split())
    return capsys.readouterr().out


def test_cells_pass_through_every_command(capsys):
    data = "cells.h5ad --columns label=kind --tree tree.yaml"
    assert {one["path"] for one in json.loads(printed(capsys, f"check {data} --json"))["samples"]} == {*CELLS.obs_names}
    assert json.loads(printed(capsys, f"audit {data} --json"))["scores"]["top1"] > 0.95
    main(f"train {data} --out run".split())
    text = printed(capsys, "predict run query.h5ad --evidence")
    assert "\n  features: " in text
    assert "Mango0" in text.partition("What parts Mango from its siblings: ")[2].partition("\n")[0]
    answers = json.loads(printed(capsys, "predict run query.h5ad --evidence --json"))
    assert [one["predicted"] for one in answers] == QUERY.obs["kind"].tolist()
    assert set(answers[0]["features"]) == {"largest", "others", "baseline"}
    CELLS[:, ::-1].copy().write_h5ad("again.h5ad")
    main(["embed", "run", "again.h5ad", "--columns", "label=kind", "--out", "z.npz"])
    assert hastcw.Latents.load("z.npz").trained_on.all()
    main(["report", "run", "--out", "report.html"])
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Mango0" in page.partition('<th scope="row">Mango</th><td>')[2].partition("</td>")[0]
    assert page.count('class="chart" data-chart') > page.count("What each feature adds to") == 6


def test_the_answers_go_into_a_new_file_and_the_input_stays(run, capsys):
    before = Path("query.h5ad").read_bytes()
    assert "3  Fuji" in printed(capsys, "predict run query.h5ad --out once.h5ad")
    main(["predict", "run", "once.h5ad", "--out", "twice.h5ad"])
    for refused in "query.h5ad --overwrite", "twice.h5ad":
        with pytest.raises(SystemExit):
            main(f"predict run query.h5ad --out {refused}".split())
    assert Path("query.h5ad").read_bytes() == before

    saved, here = anndata.read_h5ad("twice.h5ad"), QUERY[:, ::-1].copy()
    run.annotate(here)
    pd.testing.assert_frame_equal(saved.obs, here.obs)
    assert (saved.X != here.X).nnz == 0
    assert saved.obs["hastcw_predicted"].tolist() == QUERY.obs["kind"].tolist()
    fuji = saved.obs[saved.obs["kind"] == "Fuji"].iloc[0]
    assert fuji.filter(like="level").tolist() == [concept.name for concept in run.tree.lineage("Fuji")]
    np.testing.assert_allclose(saved.obsm["X_hastcw"], run.classifier.transform(QUERY), atol=1e-5)
    assert list(saved.uns["hastcw"]["axes"]) == list(run.classifier.get_feature_names_out())


def test_a_data_frame_gets_one_with_its_own_index(run):
    frame = QUERY.to_df().set_axis(pd.MultiIndex.from_product([range(3), range(7)])).assign(note="any text")
    answers = run.annotate(frame)
    assert answers.index.equals(frame.index)
    assert answers["predicted"].tolist() == QUERY.obs["kind"].tolist()


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("name", ["X", "raw", "spliced", "X_pca"])
def test_any_matrix_may_be_chosen(name, form):
    parts = dict(
        zip(["X", "raw", "spliced", "X_pca"], np.random.default_rng(0).random((4, 5, 3), np.float32), strict=True)
    )
    cells = anndata.AnnData(
        form(parts["X"]), layers={"spliced": form(parts["spliced"])}, obsm={"X_pca": parts["X_pca"]}
    )
    cells.raw = anndata.AnnData(form(parts["raw"]))
    cells.write_h5ad("parts.h5ad")
    for given in cells, "parts.h5ad":
        rows = read_inputs(given, "arrays", columns=f"x={name}").rows
        np.testing.assert_array_equal(dense(rows[[4, 0, 0]]), parts[name][[4, 0, 0]])
        with pytest.raises(HastcwError, match=r"no single matrix X_umap\. It has X, raw, layers/spliced, obsm/X_pca"):
            read_inputs(given, "arrays", columns=Columns({"x": ["X_umap"]}))


def test_a_query_is_read_from_the_matrix_that_was_learned():
    cells = CELLS.copy()
    cells.obsm["X_own"] = cells.X[:, :36].toarray()
    run = hastcw.train(cells, TREE, columns={"label": "kind", "x": "X_own"}, out="run")
    assert run.annotate(cells)["predicted"].tolist() == cells.obs["kind"].tolist()
    with pytest.raises(HastcwError, match="no single matrix obsm/X_own"):
        run.predict(QUERY)


def test_obs_gives_labels_and_groups_and_the_matrix_stays_on_disk():
    cells = CELLS.copy()
    cells.obs["donor_id"], cells.obs["kind"] = np.arange(140) // 70, cells.obs["kind"].where(np.arange(140) > 0)
    cells.write_h5ad("donors.h5ad")
    found = read_unsplit("donors.h5ad", columns="label=KIND")
    assert (found.splits[0], found.labels[1], found.groups[-1]) == ("unlabelled", (TREE.classes[1],), "1")
    assert isinstance(found.rows, Matrix)
    assert not sparse.issparse(found.rows.source)
    with pytest.raises(HastcwError, match=r"(?s)'kind'.*'depth'.*--columns label=NAME"):
        read_unsplit("donors.h5ad")


@pytest.mark.parametrize("harm", ["cut", "indices", "infinity"])
def test_a_damaged_file_gets_a_message(run, harm):
    if harm == "cut":
        Path("query.h5ad").write_bytes(Path("query.h5ad").read_bytes()[:3000])
    else:
        with h5py.File("query.h5ad", "r+") as file:
            file["X/indices" if harm == "indices" else "X/data"][5] = 10**9 if harm == "indices" else np.inf
    with pytest.raises(HastcwError, match=r"query\.h5ad (is damaged|holds infinity)"):
        run.predict("query.h5ad")


@pytest.mark.filterwarnings("ignore")
def test_the_blood_cells(real_data, capsys):
    folder = real_data / "cells"
    tree = hastcw.ConceptTree(hastcw.Concept(name, name) for name in pd.read_csv(folder / "labels.csv")["label"])
    run = hastcw.train(folder / "pbmc.h5ad", tree, columns="label=bulk_labels", out="run")
    assert {"CD79A", "CD79B", "MS4A1"} < set(run.markers("CD19+ B").index[:10])
    main(["predict", "run", str(folder / "pbmc.h5ad"), "--out", "answered.h5ad"])
    obs = anndata.read_h5ad("answered.h5ad").obs
    assert (obs["hastcw_name"].astype(str) == obs["bulk_labels"]).mean() > 0.9


def test_annotating_replaces_only_what_a_model_wrote(run):
    cells = QUERY.copy()
    cells.obs["cell_name"], cells.obs["my_name2"] = "mine", "mine"
    for _ in range(2):
        run.annotate(cells, key="my")
    with pytest.raises(HastcwError, match="already has cell_name"):
        run.annotate(cells, key="cell")
    assert (cells.obs[["cell_name", "my_name2"]] == "mine").all(axis=None)
    with pytest.raises(HastcwError, match="to_memory"):
        run.annotate(anndata.read_h5ad("query.h5ad", backed="r")[:3])
