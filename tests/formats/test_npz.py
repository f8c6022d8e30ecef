from zipfile import ZipFile

import numpy as np
import pytest
from numpy.lib import format as npy

import hastcw
from hastcw.formats import npz

READERS = [hastcw.check, hastcw.Latents.load]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("descr", "shape", "message"),
    [
        ("<f4", (10**9, 10**4), r"declares the shape \(1000000000, 10000\)"),
        ("<f4", (2**40, 2**40), "declares the shape"),
        ("<f4", (10**13, 0), "too large"),
        ("<U0", (10**13,), "too large"),
        ("<f4", (-1, 10**13), "damaged"),
    ],
)
def test_a_huge_shape_is_refused_from_its_header(tmp_path, read, descr, shape, message):
    with ZipFile(path := tmp_path / "a.npz", "w") as archive:
        for key in "x", "z", "labels":
            with archive.open(f"{key}.npy", "w") as stream:
                npy.write_array_header_1_0(stream, {"descr": descr, "fortran_order": False, "shape": shape})
    with pytest.raises(hastcw.HastcwError, match=rf"(?s)a\.npz.*{message}"):
        read(path)


@pytest.mark.parametrize("read", READERS)
def test_a_small_file_that_would_fill_the_memory_is_refused(tmp_path, monkeypatch, read):
    zeros = np.zeros((2, 500_000), np.int8)
    np.savez_compressed(path := tmp_path / "a.npz", x=zeros, z=zeros, labels=["a", "b"])
    monkeypatch.setattr(npz, "_memory", lambda: 3e6)
    with pytest.raises(hastcw.HastcwError, match=r"too large: with . of shape \(2, 500000\)"):
        read(path)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("order", "<>")
def test_text_may_hold_the_last_character_of_unicode_and_none_beyond(tmp_path, read, order):
    def saved(last):
        labels = np.array([97, 98, 97, last] * 2, f"{order}u4").view(f"{order}U2")
        np.savez(tmp_path / "a.npz", x=np.eye(4), z=np.eye(4), labels=labels)
        return tmp_path / "a.npz"

    assert npz.read_npz(saved(0x10FFFF), bool)["labels"].tolist() == ["ab", "a\U0010ffff"] * 2
    with pytest.raises(hastcw.HastcwError, match=r"a\.npz is damaged.*not Unicode"):
        read(saved(0x110000))
