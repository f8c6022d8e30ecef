from contextlib import suppress
from dataclasses import fields, replace

import numpy as np
import pytest

from hastcw.errors import HastcwError, HastcwWarning
from hastcw.metrics.latents import Latents
from tests.trees import orchard


@pytest.fixture
def latents():
    labels = ["Fuji", "Bosc"]
    return Latents(
        z=np.float32([[1, 2], [3, 4]]),
        labels=labels,
        predicted=["Fuji", "Fuji"],
        paths=["ä/1.jpg", "b/2.jpg"],
        axes=["Apple"],
        ranked=[labels, labels],
        gain=[1.0, 2.0],
        predicted_without_axes=["Mango", "Mango"],
        probabilities=[[0.9], [0.2]],
        concepts=["Fuji"],
        groups=["a", ""],
        predicted_given=[["Fuji"], ["Bosc"]],
        guarantees=[0.9],
        guaranteed=[["Apple"], [""]],
        familiarity=[0.5, 0.0],
        unfamiliar=[False, True],
        evidence=[[np.inf], [-1.0]],
        trained_on=[False, False],
        unseen=[False, True],
    )


def test_numpy_reads_every_array_back_without_pickle(latents, tmp_path):
    latents.save(tmp_path / "any name")
    loaded = Latents.load(tmp_path / "any name")
    with np.load(tmp_path / "any name", allow_pickle=False) as saved:
        for key in (field.name for field in fields(Latents)):
            assert saved[key].tolist() == getattr(loaded, key).tolist() == getattr(latents, key).tolist()
    assert loaded.z.dtype == np.float32


def test_scoring_uses_all_that_the_latents_hold(latents):
    scores = latents.score(orchard())
    assert (scores["top1"], scores["reliance"], scores["axis_auc"]) == (0.5, 0.5, 0)
    assert (scores["mean_average_precision"], scores["groups"], scores["accuracy_given_level_1"]) == (1, 2, 1)
    assert (scores["guarantee_0.9_no_answer"], scores["familiarity"], scores["unfamiliar"]) == (0.5, 0.25, 0.5)


def test_another_models_file_needs_only_z_and_labels(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", z=np.eye(2), labels=np.array(["Äpfel".encode(), b"b"]), extra={"x": 1})
    loaded = Latents.load(tmp_path / "a.npz")
    assert (loaded.labels.tolist(), loaded.predicted) == (["Äpfel", "b"], None)


def test_pickled_labels_and_a_missing_key_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", features=np.eye(2), labels=np.array(["a", "b"], dtype=object))
    with pytest.raises(HastcwError, match="labels holds Python objects"):
        Latents.load(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", features=np.eye(2), labels=["a", "b"])
    with pytest.raises(HastcwError, match="z is missing; the file holds features"):
        Latents.load(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:200], lambda _: b"z,labels\n", lambda data: data[:80] + bytes(9) + data[89:]],
    ids=["empty", "cut short", "text", "changed"],
)
def test_a_damaged_file_is_refused_by_name(latents, tmp_path, damage):
    latents.save(path := tmp_path / "a.npz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(HastcwError, match=r"a\.npz is damaged or is not an \.npz file"):
        Latents.load(path)


def test_no_changed_byte_gives_a_traceback_or_other_numbers(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", z=np.eye(2), labels=["a", "b"])
    data = path.read_bytes()
    for place in range(len(data)):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x81]) + data[place + 1 :])
        with suppress(HastcwError):
            assert Latents.load(path).z.tolist() == [[1, 0], [0, 1]]


def test_a_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", format=2)
    with pytest.raises(HastcwError, match="Upgrade"):
        Latents.load(tmp_path / "a.npz")


def test_bytes_that_are_not_utf_8_are_replaced_and_raw_ones_refused(tmp_path):
    labels = np.array(["梨".encode(), b"\xff"])
    assert Latents(np.eye(2), labels).labels.tolist() == ["梨", "\ufffd"]
    np.savez(tmp_path / "a.npz", z=np.eye(2), labels=labels.view("V3"))
    with pytest.raises(HastcwError, match="labels holds records"):
        Latents.load(tmp_path / "a.npz")


def test_parts_that_were_taken_join_up_again(latents):
    joined = Latents.concatenate([latents.take([True, False]), latents.take([1])])
    for key in (field.name for field in fields(Latents)):
        assert getattr(joined, key).tolist() == getattr(latents, key).tolist()
    assert latents.take([1]).paths.tolist() == ["b/2.jpg"]


def test_parts_lose_gains_that_differ_and_must_agree_on_the_rest(latents):
    assert Latents.concatenate([latents, replace(latents, gain=[3, 4])]).gain is None
    with pytest.raises(HastcwError, match=r"(?s)their axes differ.*only some hold trained_on"):
        Latents.concatenate([latents, replace(latents, axes=["Pear"], trained_on=None)])


def test_samples_that_the_model_learned_from_are_not_scored(latents):
    with pytest.warns(HastcwWarning, match="1 of 2 samples are left out"):
        flat = replace(latents, trained_on=[True, False]).score(orchard()).flat()
    assert (flat["images"], flat["top1"]) == (1, 0)
    assert "learned from" in flat["images_note"]
    with pytest.raises(HastcwError, match="None of these samples can be scored, as the model learned"):
        replace(latents, trained_on=[True, True]).score(orchard())


def test_an_unknown_array_is_refused(latents):
    with pytest.raises(TypeError, match="takes no prediction"):
        latents.score(orchard(), prediction=None)
