import shutil

import numpy as np
import pandas as pd
import pytest

import hastcw
from tests.tiny import clusters
from tests.trees import orchard

TREE = orchard()
KNOWN = [name for name in TREE.classes if name != "Melrose"]


def rows(labels, seed, noise=1.5):
    return clusters(TREE, [[label] for label in labels], noise=noise, seed=seed)


LABELS = np.array(KNOWN * 30)
X, SPLITS = rows(LABELS, 0), np.where(np.arange(len(LABELS)) < 120, "train", "test")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("update")
    hastcw.save_tree(TREE, folder / "tree.yaml")
    return hastcw.train({"x": X, "labels": LABELS, "split": SPLITS}, folder / "tree.yaml", out=folder / "run")


def update(run, x, labels, out):
    table = run.table(x)
    table.labels[:] = labels
    return hastcw.update(run, table, out=out)


def answers(run, x):
    return [one.predicted for one in run.predict(x)]


def test_a_concept_with_no_samples_is_learned_from_a_saved_table_and_the_run_is_untouched(run, tmp_path):
    before = {file.name: file.read_bytes() for file in run.folder.iterdir()}
    frame = run.table(rows(["Melrose"] * 10 + KNOWN, 1)).to_frame().assign(label=["melrose"] * 10 + [""] * 6)
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "table.csv", index=False)
    new = hastcw.update(run.folder, tmp_path / "table.csv", out=tmp_path / "new")
    assert answers(new, rows(TREE.classes, 2, 0.2)) == list(TREE.classes)
    assert new.record.sizes == {"train": 120, "val": 0, "test": 60, "reviewed": 10}
    assert new.record.solver == run.record.solver
    assert before == {file.name: file.read_bytes() for file in run.folder.iterdir()}
    assert str(tmp_path.parent) not in (new.folder / "run.json").read_text()


def test_reviewed_rows_are_in_neither_the_calibration_nor_the_scores(tmp_path):
    run = hastcw.train((X, LABELS), TREE, out=tmp_path / "run")
    new = update(run, rows(KNOWN * 5, 1, noise=5), KNOWN * 5, tmp_path / "new")
    assert sorted(new.latents.paths) == sorted(run.latents.paths)
    assert len(new.fitted.calibration.right) == len(new.fitted.calibration.thresholds) == len(X)


def test_test_samples_that_were_reviewed_are_learned_but_scored_by_a_model_that_has_not(run, tmp_path):
    tested, truth = X[SPLITS == "test"], LABELS[SPLITS == "test"]
    new = update(run, tested, truth, tmp_path / "new")
    assert (answers(new, tested) == truth).sum() > (answers(run, tested) == truth).sum()
    assert new.latents.predicted.tolist() == answers(run, tested)
    assert new.embed((tested, truth)).trained_on.all()


def test_the_latest_label_of_a_sample_replaces_the_earlier_ones(run, tmp_path):
    x = np.vstack([X[:1], rows(["Fuji"], 1)])
    first = update(run, x, ["Bosc", "Bosc"], tmp_path / "first")
    data = update(first, x, ["Anjou", "Anjou"], tmp_path / "second").training_data
    assert data.labels.tolist() == ["Anjou", *LABELS[1:], "Anjou"]
    assert data.reviewed.tolist() == [False] * len(X) + [True]


def test_a_coarse_label_teaches_its_branch_and_makes_no_class(run, tmp_path):
    odd = rows(["Mango"] * 12, 1, 0.3) + 3 * np.eye(24)[0]
    new = update(run, odd, ["Weed"] * 12, tmp_path / "new")
    assert set(answers(run, odd)) == {"Mango"}
    assert set(answers(new, odd)) <= {"Snake Weed", "Parkinsonia"}
    assert set(new.tree.classes) == set(KNOWN)
    assert update(new, X[:1], ["Fruit"], tmp_path / "again").training_data.labels[[0, -1]].tolist() == [
        LABELS[0],
        "Weed",
    ]


def test_a_new_class_hangs_under_its_parent(run, tmp_path):
    odd = rows(["Pear"] * 8, 1, 0.5) + 6 * np.eye(24)[0]
    new = update(run, odd[:6], ["pear > Comice"] * 6, tmp_path / "new")
    assert [[step.name for step in one.path] for one in new.predict(odd[6:])] == [["Fruit", "Pear", "Comice"]] * 2


@pytest.mark.filterwarnings("ignore:.*not calibrated")
def test_from_no_labels_only_the_random_rows_calibrate(tmp_path):
    truth = np.array(TREE.classes * 40)
    x, words = rows(truth, 1, 0.8), {"concept_ids": TREE.ids, "concept_x": rows(TREE.ids, 2, 2)}
    run = hastcw.train({"x": x, "labels": [""] * len(x)} | words, TREE, classes="all", out=tmp_path / "run")
    with pytest.warns(hastcw.HastcwWarning, match="at least 44 more labels"):
        table = run.table(x, accept=0.9)
    drawn, hardest = np.array(table.check), np.array(table.review) <= 30
    assert (sum(table.accepted), drawn.sum()) == (0, 100)

    table.labels[:] = np.where(hardest, truth, "")
    with pytest.warns(hastcw.HastcwWarning, match="no random sample"):
        chosen = hastcw.update(run, table, out=tmp_path / "chosen")
    assert chosen.fitted.calibration is None
    assert (answers(chosen, x) == truth).mean() > (answers(run, x) == truth).mean()

    table.labels[:] = np.where(hardest | drawn, truth, "")
    checked = hastcw.update(chosen, table, out=tmp_path / "checked")
    assert len(checked.fitted.calibration.right) == 100
    assert sum(checked.table(x, accept=0.9).accepted) > 200


def test_a_draw_after_a_review_is_not_of_the_easy_rows_that_are_left(run, tmp_path):
    truth = np.array(KNOWN * 20)
    table = run.table(rows(truth, 1))
    hard = np.array(table.review) <= 60
    table.labels[:] = np.where(hard, truth, "")
    first = hastcw.update(run, table, out=tmp_path / "first")
    drawn = np.array((table := first.table(table, check=40)).check, bool)
    assert 5 < (drawn & hard).sum() < 35
    table.labels[:] = np.where(hard | drawn, truth, "")
    sizes = hastcw.update(first, table, out=tmp_path / "second").record.sizes
    assert (sizes["train"], sizes["reviewed"]) == (120 + 40, (hard & ~drawn).sum())


def test_several_labels_and_none_are_learned(tmp_path):
    sets = [["Fuji"], ["Bosc"], ["Mango"], ["Fuji", "Bosc"], []] * 12
    run = hastcw.train((clusters(TREE, sets), sets), TREE, out=tmp_path / "run")
    x = clusters(TREE, [["Bosc", "Mango"], []], seed=1)
    new = update(run, x, ["mango | bosc", "none of these"], tmp_path / "new")
    assert new.training_data.labels[-2:].tolist() == ["Bosc|Mango", ""]
    with pytest.raises(hastcw.HastcwError, match="coarse ones: Fruit"):
        update(run, x, ["Fruit", ""], tmp_path / "coarse")


def test_a_row_of_a_test_sample_s_group_does_not_reach_its_score(tmp_path):
    frame = pd.DataFrame(X).add_prefix("f").assign(label=LABELS, split=SPLITS, patient=np.arange(len(X)) // 6)
    run = hastcw.train(frame, TREE, out=tmp_path / "run")
    more = pd.DataFrame(rows(KNOWN * 5, 1)).add_prefix("f").assign(label="Mango", patient=29)
    new = hastcw.update(run, more, out=tmp_path / "new")
    assert new.latents.predicted.tolist() == run.latents.predicted.tolist() != answers(new, frame[120:])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["", ""], "no label to learn from"), (["Fujii", "Fuji"], "row 0: 'Fujii'.*did you mean Fuji")],
)
def test_blank_and_unknown_labels_are_refused_and_nothing_is_written(run, tmp_path, labels, cause):
    with pytest.raises(hastcw.HastcwError, match=cause):
        update(run, X[:2], labels, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_what_cannot_be_updated_says_why(run, head_run, tmp_path, monkeypatch):
    table = run.table(X[:2]).to_frame().assign(label="Fuji")
    with pytest.raises(hastcw.HastcwError, match="stays as it is"):
        hastcw.update(run, table, out=run.folder, overwrite=True)
    with pytest.raises(hastcw.HastcwError, match="Only the method prior"):
        hastcw.update(head_run, table, out=tmp_path / "new")
    with pytest.raises(hastcw.HastcwError, match="not in this machine's cache"):
        hastcw.update(run, table.assign(feature_key="k0123456789abr0"), out=tmp_path / "new")
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path))
    with pytest.raises(hastcw.HastcwError, match="whoever trained it"):
        hastcw.update(shutil.copytree(run.folder, tmp_path / "sent"), table, out=tmp_path / "new")
