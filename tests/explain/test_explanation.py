import json
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from PIL import Image

import hastcw
from hastcw import HastcwError, explain
from hastcw.cli.app import main
from hastcw.explain.answers import Answers
from hastcw.explain.explanation import overlay
from hastcw.explain.photos import square
from hastcw.explain.study import Study
from tests import tiny
from tests.explain.charts import rows, texts
from tests.trees import as_networkx


def _halves(folder, left, right):
    pixels = np.empty((18, 18, 3), dtype=np.uint8)
    pixels[:, :9], pixels[:, 9:] = tiny.COLOURS[left], tiny.COLOURS[right]
    Image.fromarray(pixels).save(folder / "halves.png")
    return folder / "halves.png"


def _features(run):
    """Those of the test rows, in the order of the latents."""
    with np.load(run.folder.with_suffix(".npz")) as saved:
        return saved["x"][[saved["ids"].tolist().index(id_) for id_ in run.latents.paths]]


def test_the_contributions_are_the_evidence_where_the_answer_and_its_runner_up_part(graph_rows):
    graph, x = as_networkx(graph_rows.tree), _features(graph_rows)
    for row, said in enumerate(graph_rows.predict(x[:4], evidence=True)):
        first, second = said.candidates[:2]
        own, other = (nx.ancestors(graph, step.id) | {step.id} for step in (first, second))
        expected = {id_: ((id_ in own) - (id_ in other)) * said.evidence[id_] for id_ in graph_rows.tree.axes}
        for given in x[row], row:
            explanation = explain.one_photo(graph_rows, given)
            assert (explanation.predicted, explanation.runner_up) == (first.id, second.id)
            assert explanation.evidence == pytest.approx(said.evidence, abs=1e-3)
            assert explanation.contributions == pytest.approx(expected, abs=1e-3)
            assert explanation.lead == pytest.approx(np.log(first.probability / second.probability), abs=1e-3)
    bars = rows(explanation.figure(), "colour", "value")
    assert {bar["tip"] for bar in bars} == (own - other) | {f"not {id_}" for id_ in other - own}
    assert sum(bar["value"] for bar in bars) == pytest.approx(explanation.lead, abs=0.01)


@pytest.mark.parametrize("kind", ["graph_rows", "label_rows"])
def test_the_report_holds_every_test_samples_evidence_as_predict_gives_it(request, monkeypatch, kind):
    monkeypatch.setattr("hastcw.explain.attribution._BATCH", 10)
    run = request.getfixturevalue(kind)
    for decision, said in zip(Answers(Study(run)).decisions, run.predict(_features(run), evidence=True), strict=True):
        expected = {reason.name: reason.evidence for reason in said.contrast.own} if said.contrast else {}
        expected |= {f"not {reason.name}": -reason.evidence for reason in said.contrast.other} if said.contrast else {}
        bars = {name: value for name, value, _ in decision.bars if not name.endswith("(left out)")}
        assert bars == pytest.approx(expected, abs=2e-3)


def test_the_labels_to_check_are_the_mistakes_whose_label_is_least_probable(head):
    study = Study(head)
    answers = Answers(study)
    suspects = answers.orders["suspects"]
    assert [study.caption(row) for row in suspects] == ["weed.png", "anjou.png"]
    (said,) = head.predict(head.latents.paths[suspects[1]])
    of_label = next(step.probability for step in said.candidates if step.id == "Bosc")
    assert answers.decisions[suspects[1]].label_probability == pytest.approx(of_label, rel=0.02)


def test_several_labels_are_explained_by_each_concepts_evidence(label_rows):
    row = label_rows.latents.predicted.tolist().index("Miner|Rust")
    (said,) = label_rows.predict(_features(label_rows)[row], evidence=True)
    explanation = explain.one_photo(label_rows, row)
    assert (explanation.predicted, explanation.probability) == ("Miner|Rust", pytest.approx(said.probability, abs=1e-3))
    bars = {bar["tip"]: bar["value"] for bar in rows(explanation.figure(), "colour", "value")}
    names = {"Fungus": "Fungus", "Miner": "Miner", "Rust": "Rust", "Mould (left out)": "Mould"}
    assert bars == pytest.approx({name: said.evidence[id_] for name, id_ in names.items()}, abs=2e-3)


def test_what_is_no_input_of_a_run_on_arrays_is_refused(graph_rows):
    with pytest.raises(HastcwError, match="these have 3"):
        explain.one_photo(graph_rows, [1.0, 2.0, 3.0])
    with pytest.raises(HastcwError, match="rows of features"):
        explain.one_photo(graph_rows, Image.new("RGB", (8, 8)))
    with pytest.raises(HastcwError, match="no heat maps"):
        explain.one_photo(graph_rows, 0, ["Tomato"])


def test_the_pictures_of_rows_stay_in_their_folder_whatever_their_ids(label_rows, tmp_path):
    np.savez(tmp_path / "x.npz", x=_features(label_rows)[:2], ids=["../a", "/a"])
    main(["predict", str(label_rows.folder), str(tmp_path / "x.npz"), "--explain", str(tmp_path / "why")])
    pictures = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.png")}
    assert pictures == {"why/_a.explained.png", "why/_a-2.explained.png"}


def test_a_free_classifiers_contributions_are_its_own_terms(photos, tmp_path):
    head = tiny.train(photos, tmp_path / "run", method="paper", epochs=2)
    explanation = explain.one_photo(head, head.latents.paths[0])
    classifier, z = head.model.learner.classifier, torch.from_numpy(head.latents.z[0])
    chosen = head.tree.classes.index(head.latents.predicted[0])
    terms = ((classifier.weight[chosen] - classifier.weight.mean(0)) * z).tolist()
    assert explanation.exact
    assert explanation.predicted == head.latents.predicted[0]
    assert explanation.contributions == pytest.approx(dict(zip(head.tree.axes, terms, strict=False)), abs=1e-3)
    assert explanation.lead == pytest.approx((classifier(z)[chosen] - classifier(z).mean()).item(), abs=1e-3)
    assert sum(bar["value"] for bar in rows(explanation.figure(), "colour", "value")) == pytest.approx(
        explanation.lead, abs=0.01
    )


def test_inside_a_network_a_contribution_is_the_leads_slope_as_the_axis_is_scaled(inside):
    photo, model = inside.latents.paths[0], inside.model
    explanation = explain.one_photo(inside, photo)
    preprocessing = model.backbone.preprocessing
    image = preprocessing.normalise(np.array(preprocessing.view(Image.open(photo)))[None])

    def lead(factor):
        scale = torch.ones(64, 1, 1)
        scale[inside.tree.axes.index("Apple")] = factor
        with torch.no_grad(), model.concept_layer("bn3").register_forward_hook(lambda _, __, out: out * scale):
            logits = model(image).logits
        return (logits.max() - logits.mean()).item()

    assert not explanation.exact
    assert explanation.contributions["Apple"] == pytest.approx((lead(1.01) - lead(0.99)) / 0.02, rel=0.05)
    assert any("first-order" in text for text in texts(explanation.figure()))


@pytest.mark.parametrize("mode", ["head", "inside", "covered"])
def test_each_concept_is_hottest_on_its_own_half_of_a_photo(request, tmp_path, monkeypatch, mode):
    run = request.getfixturevalue("inside" if mode == "inside" else "head")
    if mode == "covered":  # like VGG, whose last map is not what the head reads
        monkeypatch.setattr(run.model.backbone, "feature_map", lambda images: torch.zeros(1, 5, 2, 2))
    heat = explain.one_photo(run, _halves(tmp_path, "Fruit/Apple/Fuji", "Weed/Snake Weed"), ["Fruit", "Weed"]).heat
    (fruit_left, fruit_right), (weed_left, weed_right) = (
        [h.mean() for h in np.array_split(heat[c], 2, 1)] for c in heat
    )
    assert fruit_left > fruit_right
    assert weed_left < weed_right


@pytest.mark.parametrize("mode", ["head", "inside", "covered"])
def test_a_heat_map_lies_over_the_whole_of_a_long_photo(request, monkeypatch, mode):
    run = request.getfixturevalue("inside" if mode == "inside" else "head")
    if mode == "covered":
        monkeypatch.setattr(run.model.backbone, "feature_map", lambda images: torch.zeros(1, 5, 2, 2))
    photo = Image.new("RGB", (72, 18), tiny.COLOURS["Fruit/Apple/Fuji"])
    photo.paste(tiny.COLOURS["Weed/Snake Weed"], (54, 0, 72, 18))
    heat = explain.one_photo(run, photo, ["Weed"]).heat["Weed"]
    assert heat.mean(0).argmax() >= 0.7 * heat.shape[1]
    shown = np.asarray(square(photo, 72, Study(run).preprocessing))
    assert shown[36, [0, -1]].tolist() == [list(photo.getpixel((x, 0))) for x in (0, 71)]
    covered = np.asarray(overlay(heat).resize((72, 72)))[:, 0, 3] > 60
    assert (covered != (shown[:, 0] == shown[36, 0]).all(1)).sum() <= 4  # an edge is blurred over two rows


def test_a_layer_without_whitening_is_explained_with_a_caution(plain):
    assert any("axes are noise" in text for text in texts(explain.one_photo(plain, plain.latents.paths[0]).figure()))


def test_a_new_photos_activations_are_on_the_test_splits_scale(head):
    study, column = Study(head), head.tree.axes.index("Pear")
    for row, expected in [(head.latents.z[:, column].argmin(), 0), (head.latents.z[:, column].argmax(), 1)]:
        assert explain.one_photo(study, row).activations["Pear"] == pytest.approx(expected, abs=1e-3)


def test_an_explanation_is_never_saved_over_its_photo(head, tmp_path):
    photo = _halves(tmp_path, "Fruit/Apple/Fuji", "Fruit/Pear/Bosc")
    before = photo.read_bytes()
    with pytest.raises(HastcwError, match="the photo itself"):
        hastcw.explain.one_photo(head, photo).save(photo)
    assert photo.read_bytes() == before


def test_predict_explains_photos_of_the_same_name_and_prints_what_it_did_before(head, photos, tmp_path, capsys):
    command = ["predict", str(head.folder), *(str(photos / f"test/Fruit/Apple/{c}/1.png") for c in ("Fuji", "Melrose"))]
    main([*command, "--json"])
    before = capsys.readouterr().out
    main([*command, "--json", "--explain", str(tmp_path / "why"), "--heat-maps", "weed"])
    assert json.loads(capsys.readouterr().out) == json.loads(before)
    pictures = {path.name: Image.open(path).format for path in (tmp_path / "why").iterdir()}
    assert pictures == {"1.explained.png": "PNG", "1-2.explained.png": "PNG"}


def test_a_photo_in_memory_is_explained_as_its_file_is(head):
    path = head.latents.paths[7]
    expected = explain.one_photo(head, path).contributions
    for given in Image.open(path), np.array(Image.open(path)):
        explanation = explain.one_photo(head, given)
        assert explanation.contributions == pytest.approx(expected)
    assert "What the model saw" in texts(explanation.figure())
    with pytest.raises(HastcwError, match="at a time, and 2 were given"):
        explain.one_photo(head, [path, path])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_picture_is_refused_where_its_renderer_would_abort_the_process(head, tmp_path, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (16 * 2**30, 16 * 2**30))
    with pytest.raises(HastcwError, match="`ulimit -v` of 16 GiB"):
        explain.one_photo(head, 0).save(tmp_path / "why.png")
    assert not list(tmp_path.iterdir())
