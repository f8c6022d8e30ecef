import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist

from hastcw.data.tones import Tones
from hastcw.encoders import features
from hastcw.encoders.features import cached_features
from hastcw.encoders.transforms import Preprocessing
from hastcw.errors import HastcwError, HastcwWarning
from tests.data.pictures import noise, write_pictures

SMALL = Preprocessing(image_size=7)


class TopRow:
    """A stand-in for a backbone that counts the images that it is given."""

    def __init__(self, fail_after=np.inf):
        self.seen, self.fail_after = 0, fail_after

    def __call__(self, images):
        if self.seen >= self.fail_after:
            raise KeyboardInterrupt
        self.seen += len(images)
        return images[:, 0, 0]


def top_rows(seeds):
    reds = torch.tensor(np.array([noise(seed, 8, 8) for seed in seeds]))[:, 0, :7, 0]
    return ((reds / 255 - 0.485) / 0.229).numpy()


def extracted(paths, extract=None, preprocessing=SMALL, fingerprint="a", **options):
    return cached_features(paths, extract or TopRow(), preprocessing, fingerprint=fingerprint, device="cpu", **options)


def computed(paths, **options):
    """How many images a call has to put through the backbone."""
    extracted(paths, extract := TopRow(), **options)
    return extract.seen


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(features, "_CPU_BATCH", 4)
    monkeypatch.setattr("hastcw.encoders.cache.SHARD", 8)
    return tmp_path / "cache"


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed in range(20):
        noise(seed, 8, 8).save(tmp_path / "photos" / f"{seed}.bmp")
    return [tmp_path / "photos" / f"{seed}.bmp" for seed in range(20)]


def test_rows_follow_the_paths_whatever_was_cached_before(paths):
    extracted(paths[::-3])
    table = extracted([*paths, paths[0]])
    assert (len(table), table.width) == (21, 7)
    torch.testing.assert_close(table[:], top_rows([*range(20), 0]))
    torch.testing.assert_close(table[np.array([19, 2, 19])], top_rows([19, 2, 19]))
    assert table[np.array([], int)].shape == (0, 7)


def test_pictures_of_several_shapes_are_each_seen_whole_and_keep_their_order(tmp_path):
    shapes = [(16, 8), (8, 8), (16, 8), (8, 12), (8, 8)]
    for seed, shape in enumerate(shapes):
        noise(seed, *shape).save(tmp_path / f"{seed}.bmp")
    raw = Preprocessing(image_size=7, fit="whole", mean=(0, 0, 0), std=(1, 1, 1))
    table = extracted(sorted(tmp_path.glob("*.bmp")), lambda images: 255 * images.sum((2, 3)), raw)
    expected = [np.sum(noise(seed, *shape), (0, 1)) for seed, shape in enumerate(shapes)]
    np.testing.assert_allclose(table[:], expected, rtol=1e-5)


def test_mirrored_features_are_those_of_the_mirror_image(paths):
    extracted(paths)
    torch.testing.assert_close(extracted(paths, mirrored=True)[:], top_rows(range(20))[:, ::-1].copy())


@pytest.mark.parametrize(("side", "batches"), [(224, [128, 2]), (448, [32, 32, 32, 32, 2])])
def test_an_accelerator_gets_batches_by_their_pixels(tmp_path, monkeypatch, side, batches):
    def extract(images):
        seen.append(len(images))
        return torch.zeros(len(images), 1)

    monkeypatch.setattr("hastcw.encoders.cache.SHARD", 512)
    seen, paths = [], write_pictures(tmp_path, {"photos": 130})
    cached_features(paths, extract, Preprocessing(image_size=side), fingerprint="a", device="meta")
    assert seen == batches


def test_each_image_is_computed_once_even_if_it_moves(paths, tmp_path):
    assert [computed(paths[:15]), computed(paths), computed(paths)] == [15, 5, 0]
    assert computed(list(shutil.copytree(tmp_path / "photos", tmp_path / "moved").iterdir())) == 0


def test_other_weights_or_preprocessing_share_nothing(paths):
    extracted(paths)
    assert computed(paths, fingerprint="b") == computed(paths, preprocessing=Preprocessing(image_size=6)) == 20
    for white in 4095, 65535:
        assert computed(paths, preprocessing=Preprocessing(image_size=7, tones=Tones((0, white)))) == 20


def test_a_changed_file_is_noticed_though_its_size_and_time_are_the_same(paths):
    extracted(paths)
    before = paths[3].stat()
    noise(99, 8, 8).save(paths[3])
    os.utime(paths[3], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert paths[3].stat().st_size == before.st_size
    torch.testing.assert_close(extracted(paths)[[2, 3]], top_rows([2, 99]))


def test_an_interrupted_extraction_keeps_its_finished_shards(paths):
    with pytest.raises(KeyboardInterrupt):
        extracted(paths, TopRow(fail_after=12))
    assert computed(paths) == 20 - 8


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:-400] + bytes(8) + b[-392:]])
def test_a_damaged_shard_is_computed_again(paths, cache, damage):
    extracted(paths[:8])
    (shard,) = cache.rglob("*.safetensors")
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.warns(HastcwWarning, match="is damaged"):
        torch.testing.assert_close(extracted(paths)[:], top_rows(range(20)))


def test_a_full_disk_is_reported_with_a_remedy(paths, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(HastcwError, match=r"No space left on device\.\n.*HASTCW_CACHE"):
        extracted(paths)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="only Linux lists a process's mapped files")
def test_rows_stay_in_their_files(paths):
    table = extracted(paths)
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith(".safetensors")]
    mapped = [range(*(int(end, 16) for end in line.split()[0].split("-"))) for line in lines]
    assert [any(shard.ctypes.data in span for span in mapped) for shard in table._shards] == [True] * 3


def extract_as(rank, paths, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)
    for setting, cache in ("shared", "one cache"), ("apart", f"cache {rank}"):
        os.environ["HASTCW_CACHE"] = str(folder / cache)
        table = extracted(paths, extract := TopRow(), shared=True)
        torch.save((extract.seen, table[:]), folder / f"{setting}{rank}.pt")
    dist.destroy_process_group()


def test_two_processes_divide_the_work_if_they_share_a_cache(paths, tmp_path):
    torch.multiprocessing.spawn(extract_as, (paths, tmp_path), nprocs=2)
    for setting, work in ("shared", 20), ("apart", 40):
        counts, tables = zip(
            *(torch.load(tmp_path / f"{setting}{rank}.pt", weights_only=False) for rank in range(2)), strict=True
        )
        assert sum(counts) == work
        assert min(counts) > 0
        torch.testing.assert_close(tables, (top_rows(range(20)),) * 2)
