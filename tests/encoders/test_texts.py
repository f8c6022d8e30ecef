"""Against transformers' own tokenizer and network, pooled by hand."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers as hf
from safetensors.torch import save_file

from hastcw import Concept, ConceptTree, HastcwError
from hastcw.encoders.backbones import load_backbone
from hastcw.encoders.sentence_model import SentenceModel
from hastcw.encoders.texts import TextEncoder
from tests.tiny_encoders import paired_model, sentence_model

TEXTS = ["ripe Fuji apple", "pear", "a small wild snake weed", "pear"]
MODULES = [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]


@torch.no_grad()
def states(folder, network, text):
    return network(hf.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids)[0][0]


def features(folder, texts=TEXTS, **options):
    return TextEncoder(SentenceModel.load(str(folder))).embed(texts, **options)[:]


def assert_along(found, expected, atol=1e-5):
    np.testing.assert_allclose(found, F.normalize(torch.stack(expected)), atol=atol)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({}, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.amax(0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
@pytest.mark.parametrize("cached", [True, False])
def test_each_model_is_pooled_as_it_says(tmp_path, pooling, pool, cached):
    network = sentence_model(tmp_path, {"modules.json": MODULES, "1_Pooling/config.json": pooling})
    assert_along(features(tmp_path, cached=cached), [pool(states(tmp_path, network, text)) for text in TEXTS])


@pytest.mark.parametrize(
    ("name", "settings"),
    [("e5-small-v2", {}), ("other", {"prompts": {"any": "query: ", "passage": "a "}, "default_prompt_name": "any"})],
)
def test_a_models_prefix_is_put_first(tmp_path, name, settings):
    network = sentence_model(folder := tmp_path / name, {"config_sentence_transformers.json": settings})
    assert_along(features(folder), [states(folder, network, f"query: {text}").mean(0) for text in TEXTS])


def test_a_dense_layer_follows_and_an_unknown_module_is_refused(tmp_path):
    dense = {"in_features": 96, "out_features": 5, "bias": True, "activation_function": "torch.nn.Tanh"}
    modules = [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]
    network = sentence_model(tmp_path, {"modules.json": modules, "2_Dense/config.json": dense})
    weight, bias = torch.randn(5, 96) / 10, torch.randn(5)
    save_file({"linear.weight": weight, "linear.bias": bias}, tmp_path / "2_Dense/model.safetensors")
    assert_along(
        features(tmp_path), [(weight @ states(tmp_path, network, text).mean(0) + bias).tanh() for text in TEXTS]
    )
    sentence_model(tmp_path, {"modules.json": [{"type": "their_code.Router", "path": ""}]})
    with pytest.raises(HastcwError, match="has a module Router"):
        features(tmp_path)


def test_a_long_text_is_read_to_its_end(tmp_path):
    network, halves = sentence_model(tmp_path), ["apple " * 10, "pear " * 9 + "mango"]
    assert_along(features(tmp_path, ["".join(halves)]), [sum(states(tmp_path, network, one).mean(0) for one in halves)])


def test_features_are_cached_until_the_weights_change(tmp_path, monkeypatch):
    network = sentence_model(tmp_path)
    before = features(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(SentenceModel, "forward", None)
        np.testing.assert_array_equal(features(tmp_path, TEXTS[::-1]), before[::-1])
    network.embeddings.word_embeddings.weight.data.neg_()
    network.save_pretrained(tmp_path)
    assert not np.allclose(features(tmp_path), before, atol=0.01)


def test_bfloat16_gives_nearly_the_same_features(tmp_path):
    sentence_model(tmp_path)
    (model := SentenceModel.load(str(tmp_path))).recipe.precision = "bfloat16"
    assert 0 < np.abs(TextEncoder(model).embed(TEXTS)[:] - features(tmp_path)).max() < 0.01


def test_a_code_has_no_text_and_a_definition_counts(tmp_path):
    sentence_model(tmp_path)
    tree = ConceptTree([Concept("1", "n01440764"), Concept("2", "Snake_Weed"), Concept("3", "X17", description="pear")])
    vectors = TextEncoder(SentenceModel.load(str(tmp_path))).concept_vectors(tree)
    np.testing.assert_allclose(vectors / 20, [np.zeros(96), *features(tmp_path, ["snake weed", "pear"])], atol=1e-5)


@pytest.mark.parametrize(("kind", "agreement"), [("Siglip", 0.9999), ("CLIP", 0.98)])
@torch.no_grad()
def test_concepts_rank_as_the_paired_model_ranks_their_captions(tmp_path, kind, agreement):
    """CLIP's captions change their lengths a little on their way back through its projection."""
    model, names, photo = (
        paired_model(tmp_path, kind),
        ["fuji", "pear", "snake weed", "mango"],
        torch.randn(1, 3, 32, 32),
    )
    captions = [f"a photo of {name}." for name in names]
    tokenizer = hf.PreTrainedTokenizerFast.from_pretrained(tmp_path)
    tokens = tokenizer(captions, padding="max_length", max_length=12, return_tensors="pt").input_ids
    backbone = load_backbone(str(tmp_path))
    ours = backbone.concept_vectors([Concept(name, name) for name in names]) @ backbone(photo)[0].numpy()
    theirs = model(input_ids=tokens, pixel_values=photo).logits_per_image[0]
    assert np.corrcoef(ours, theirs)[0, 1] > agreement


def test_with_no_connection_it_says_what_to_bring(monkeypatch):
    def unreachable(*_, **__):
        raise OSError("We couldn't connect")

    monkeypatch.setattr(hf.AutoConfig, "from_pretrained", unreachable)
    for load in SentenceModel.load, load_backbone:
        with pytest.raises(HastcwError, match="hf download owner/model --local-dir FOLDER"):
            load("owner/model")
