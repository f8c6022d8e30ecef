import json

import numpy as np
import pytest
import torch
from PIL import Image

import hastcw
from hastcw import HastcwError, explain
from hastcw.cli.app import main
from hastcw.explain.study import Study
from tests import tiny
from tests.explain.charts import rows, texts


def _halves(folder, left, right):
    pixels = np.empty((18, 18, 3), dtype=np.uint8)
    pixels[:, :9], pixels[:, 9:] = tiny.COLOURS[left], tiny.COLOURS[right]
    Image.fromarray(pixels).save(folder / "halves.png")
    return folder / "halves.png"


def test_a_heads_contributions_are_the_classifiers_own_terms(head):
    explanation = explain.one_photo(head, head.latents.paths[0])
    classifier, z = head.model.learner.classifier, torch.from_numpy(head.latents.z[0])
    chosen = head.tree.classes.index(head.latents.predicted[0])
    terms = ((classifier.weight[chosen] - classifier.weight.mean(0)) * z).tolist()
    assert explanation.exact
    assert explanation.predicted == head.latents.predicted[0]
    assert explanation.contributions == pytest.approx(dict(zip(head.tree.axes, terms, strict=False)), abs=1e-3)
    assert explanation.lead == pytest.approx((classifier(z)[chosen] - classifier(z).mean()).item(), abs=1e-3)
    assert sum(bar["value"] for bar in rows(explanation.figure(), "zero")) == pytest.approx(explanation.lead, abs=0.01)


def test_inside_a_network_a_contribution_is_the_leads_slope_as_the_axis_is_scaled(inside):
    photo, model = inside.latents.paths[0], inside.model
    explanation = explain.one_photo(inside, photo)
    preprocessing = model.backbone.preprocessing
    image = preprocessing.normalise(np.array(preprocessing.square(Image.open(photo)))[None])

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
    (fruit_left, fruit_right), (weed_left, weed_right) = ([h.sum() for h in np.hsplit(heat[c], 2)] for c in heat)
    assert fruit_left > fruit_right
    assert weed_left < weed_right


def test_a_layer_without_whitening_is_explained_with_a_caution(plain):
    assert any("expect noise" in text for text in texts(explain.one_photo(plain, plain.latents.paths[0]).figure()))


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
