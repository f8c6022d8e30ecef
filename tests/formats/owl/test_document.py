import gzip

import pytest

from hastcw import HastcwError
from hastcw.formats.ontology import read_ontology
from tests.formats.owl.writers import FRUIT, obo, read


def test_a_file_over_4_gb_is_refused_before_it_is_parsed(tmp_path):
    with (path := tmp_path / "sparse.owl").open("wb") as file:
        file.truncate(4 * 10**9 + 1)
    with pytest.raises(HastcwError, match=r"sparse\.owl is too large.*4 GB"):
        read_ontology(path)
    path.unlink()


def test_a_gzip_bomb_is_refused(tmp_path):
    with pytest.raises(HastcwError, match="200 times its size"):
        read(tmp_path, gzip.compress(b" " * 10**7))


def test_a_truncated_gzip_file_is_refused(tmp_path):
    with pytest.raises(HastcwError, match="truncated or damaged gzip"):
        read(tmp_path, gzip.compress(obo(FRUIT).encode())[:-12])
