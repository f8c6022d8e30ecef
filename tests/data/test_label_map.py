import pytest

from hastcw.data.label_map import read_label_map
from hastcw.errors import HastcwError


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "map.csv").write_bytes(text.encode())
        return read_label_map(tmp_path / "map.csv")

    return write_and_read


def test_a_map_as_a_spreadsheet_saves_it_is_read(read):
    text = "\ufeffMy map;;\r\n\r\nConcept;name;LABEL\r\nZZ:1;apple, raw;007\r\n;;pear\r\nZZ:2;;'-x\r\n"
    assert read(text) == {"007": "ZZ:1", "pear": "", "-x": "ZZ:2"}


def test_a_table_of_photos_gives_the_labels_that_training_would_see(read, tmp_path):
    for name in ("1.jpg", "2.jpg"):
        (tmp_path / name).touch()
    assert read("file_name,labels\n1.jpg,pear|rust\n2.jpg,pear\n") == {"pear": "pear", "rust": "rust"}


def test_every_faulty_row_is_reported_at_once(read):
    with pytest.raises(HastcwError, match=r"(?s)line 3 maps 'a' to 'y'.*line 4 has no label"):
        read("label,concept\na,x\na,y\n,z\n")


def test_other_columns_are_refused_by_name(read):
    with pytest.raises(HastcwError, match=r"`label` and `concept`.*'folder', 'term'"):
        read("folder,term\na,x\n")
