import json
import shutil
from collections import Counter

import pytest

from hastcw.data import cache
from hastcw.data.reading import check_splits, copies, read_inputs, read_labelled, read_samples, readable, warn_of_copies
from hastcw.errors import HastcwError, HastcwWarning
from tests.data.pictures import noise, write_pictures

pytestmark = pytest.mark.filterwarnings("error::hastcw.errors.HastcwWarning")


@pytest.fixture
def photos(tmp_path):
    def write(counts):
        write_pictures(tmp_path, counts)
        return tmp_path

    return write


def checked(samples, skip_unreadable):
    kept = readable(samples, skip_unreadable)
    check_splits(kept, samples.label_names)
    warn_of_copies(kept, copies(kept))
    return kept


def texts(samples):
    return ["|".join(labels) for labels in samples.labels]


def sizes(samples):
    return [Counter(texts(samples.split(split))) or None for split in ("train", "val", "test")]


class TestFolders:
    def test_class_folders_are_split_by_class_and_their_nesting_is_the_graph(self, photos):
        found = read_samples(photos({"Fruit/Apple/Fuji": 10, "Fruit": 5, "Leek": 5}))
        held_out = {"Fuji": 2, "Fruit": 1, "Leek": 1}
        assert sizes(found) == [{"Fuji": 6, "Fruit": 3, "Leek": 3}, held_out, held_out]
        assert found.graph().parents == {"Apple": ["Fruit"], "Fuji": ["Apple"]}

    @pytest.mark.parametrize(
        ("folders", "expected"),
        [
            ({"train/a": 5, "val/a": 2, "test/a": 3}, [5, 2, 3]),
            ({"Training/a": 5, "Validation/A": 2, "TEST/a": 3}, [5, 2, 3]),
            ({"train/a": 5, "test/a": 3}, [5, 0, 3]),
            ({"train/a": 5, "val/a": 0, "test/a": 3}, [5, 0, 3]),
            ({"train/a": 5, "valid/a": 2}, [5, 0, 2]),
            ({"train/a": 5}, [3, 1, 1]),
        ],
    )
    def test_split_folders_are_the_splits(self, photos, folders, expected):
        assert sizes(read_samples(photos(folders))) == [{"a": n} if n else None for n in expected]

    def test_a_class_may_be_called_train(self, photos):
        found = read_samples(root := photos({"bus": 5, "train": 5}))
        assert sizes(found)[0] == {"bus": 3, "train": 3}
        assert Counter(texts(read_labelled(root, found.nesting))) == {"bus": 5, "train": 5}

    def test_unlabelled_test_images_are_left_out_and_val_takes_their_place(self, photos):
        with pytest.warns(HastcwWarning, match="in no class folder"):
            found = read_samples(photos({"train/a": 5, "val/a": 2, "test": 9}))
        assert sizes(found) == [{"a": 5}, None, {"a": 2}]

    def test_a_class_may_be_nested_otherwise_in_another_split(self, photos):
        found = read_samples(photos({"train/Veg/Morel": 2, "test/Veg/Mushroom/Morel": 1}))
        assert sizes(found) == [{"Morel": 2}, None, {"Morel": 1}]

    def test_namesakes_in_two_branches_stay_two_classes(self, photos):
        found = read_samples(photos({"train/Pear/ill": 2, "train/Plum/ill": 3, "test/Plum/ill": 1}))
        assert sizes(found) == [{"Pear/ill": 2, "Plum/ill": 3}, None, {"Plum/ill": 1}]

    def test_hidden_and_stray_files_are_passed_over_and_links_followed(self, photos):
        root = photos({"train/a": 1, "train/.trash": 1, "__MACOSX/train/a": 1, ".store/b": 2, "test/a": 1})
        (root / "train/a/0.png").rename(root / "train/a/0.PNG")
        for stray in "train/a/._0.PNG", "train/a/Thumbs.db", "train/notes.txt", "README":
            (root / stray).write_text("stray")
        (root / "train/b").symlink_to(root / ".store/b")
        assert sizes(read_samples(root))[0] == {"a": 1, "b": 2}

    @pytest.mark.parametrize(
        ("stray", "warning"),
        [
            ("train/a/IMG_1.HEIC", r"converted to JPEG or PNG: train/a/IMG_1\.HEIC"),
            ("train/annotations/1.xml", "not classes: train/annotations"),
            ("icons/a/1.png", "left out: icons"),
        ],
    )
    def test_what_may_have_been_meant_as_data_gets_a_warning(self, photos, stray, warning):
        root = photos({"train/a": 2, "test/a": 1})
        (root / stray).parent.mkdir(parents=True, exist_ok=True)
        (root / stray).write_text("stray")
        with pytest.warns(HastcwWarning, match=warning):
            assert sizes(read_samples(root))[0] == {"a": 2}

    @pytest.mark.parametrize(
        ("folders", "message"),
        [
            ({"Fruit/a": 2, "Fruit/b": 0, "c": 0}, "empty classes:\n  - Fruit/b holds no image\n  - c holds no image"),
            ({"train/a": 2, "val/b": 1, "test/c": 1}, r"training image:\n  - b \(in val\)\n  - c \(in test\)"),
            ({"train/Pear/ill": 2, "test/Plum/ill": 1}, r"Plum/ill \(in test\)"),
            ({"learn/a": 2, "test/a": 1}, "no train/ folder"),
            ({".": 3}, "in no class folder"),
            ({}, "holds no image"),
        ],
    )
    def test_faulty_folders_are_refused_with_every_fault(self, photos, folders, message):
        with pytest.raises(HastcwError, match=message):
            read_samples(photos(folders))

    @pytest.mark.parametrize(("name", "message"), [("b", "does not exist"), ("a/0.png", "neither a folder nor")])
    def test_a_source_is_a_folder_or_a_table(self, photos, name, message):
        with pytest.raises(HastcwError, match=message):
            read_samples(photos({"a": 1}) / name)

    def test_only_keeps_the_splits_of_the_chosen_classes(self, photos):
        found = read_samples(photos({"train/a": 2, "train/b": 3, "val/a": 1, "test/a": 1, "test/b": 2}))
        assert sizes(found.only(["b"])) == [{"b": 3}, None, {"b": 2}]

    def test_grocery_reads_as_its_authors_count_it(self, real_data):
        found = read_samples(real_data / "grocery")
        assert Counter(found.splits) == {"train": 2640, "val": 296, "test": 2485}
        assert len(found.label_names) == len(set(found.split("test").labels)) == 81


class TestTable:
    @pytest.fixture
    def table(self, photos):
        def write(text):
            (path := photos({"all": 5}) / "images.csv").write_bytes(text.encode())
            return path

        return write

    @pytest.mark.parametrize(
        "text",
        [
            "path,label,split\nall/0.png,T-shirt/top,train\nall/1.png,Bag,train\nall/2.png,Bag,test\n",
            "\ufeffPath;Label;Split\r\nall\\0.png;T-shirt/top;Train\r\n;;\r\nall\\1.png;Bag;TRAIN\r\nall\\2.png;Bag;Test",
            "Photos\n\nset\tclass\tfile_name\ntrain\tT-shirt/top\t./all/0.png\ntrain\tBag\tall/1.png\ntest\tBag\tall/2.png",
        ],
    )
    def test_a_table_reads_alike_however_it_was_saved(self, table, tmp_path, text):
        found = read_samples(table(text))
        assert found.split("train").inputs == (tmp_path / "all/0.png", tmp_path / "all/1.png")
        assert sizes(found) == [{"T-shirt/top": 1, "Bag": 1}, None, {"Bag": 1}]
        assert (list(found.graph().names), found.root) == (["T-shirt/top", "Bag"], tmp_path)

    def test_without_splits_each_image_is_used_once(self, table, tmp_path):
        rows = "".join(f"{tmp_path}/all/{number % 5}.png,a\n" for number in range(7))
        assert sizes(read_samples(table(f"path,label\n{rows}"))) == [{"a": 3}, {"a": 1}, {"a": 1}]

    @pytest.mark.parametrize(("heading", "split"), [("label", "unlabelled"), ("labels", "val")])
    def test_a_blank_label_is_unlabelled_and_a_blank_list_of_labels_is_none_of_these(self, table, heading, split):
        found = read_samples(table(f"path,{heading},split\nall/0.png,a,train\nall/1.png,a,test\nall/2.png,,val\n"))
        assert dict(zip(found.splits, found.labels, strict=True)) == {"train": ("a",), "test": ("a",), split: ()}

    def test_the_kind_of_space_in_a_label_makes_no_new_class(self, table):
        assert read_samples(table("path,label\nall/0.png,a b\nall/1.png,a\xa0 b\n")).label_names == ("a b",)

    def test_labels_that_differ_only_in_case_stay_apart_with_a_warning(self, table):
        with pytest.warns(HastcwWarning, match="'A' and 'a'"):
            assert read_samples(table("path,label\nall/0.png,a\nall/1.png,A\n")).label_names == ("a", "A")

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (
                "path,label,split\nall/0.png,a,\nall/1.png,a,spare\nall/1.png,b,test\n",
                "line 2 has no split\n.*line 3 has the split 'spare'.*\n.*line 4 labels all/1.png 'b', but line 3",
            ),
            ("photo,kind\nall/0.png,a\n", "(?s)`label` beside `path`.*'photo'.*'kind'.*--columns"),
            ("path,label\n9.png,a\n", "none of its images exists"),
            ("path,label,split\nall/0.png,a,test\n", "no training images"),
        ],
    )
    def test_a_faulty_table_is_refused_with_every_fault(self, table, text, message):
        with pytest.raises(HastcwError, match=message):
            read_samples(table(text))


class TestAllImages:
    @pytest.fixture
    def nesting(self, photos):
        training = {"train/Pear/ill": 1, "train/Plum/ill": 1, "train/Veg/Morel": 1}
        root = photos(training | {"test/Plum/ill": 2, "test/Veg/Mushroom/Morel": 3})
        return json.loads(json.dumps(read_samples(root).nesting))

    @pytest.mark.parametrize(
        ("folder", "expected"),
        [
            (".", {"Pear/ill": 1, "Plum/ill": 3, "Morel": 4}),
            ("test", {"Plum/ill": 2, "Morel": 3}),
            ("test/Plum", {"Plum/ill": 2}),
            ("test/Plum/ill", {"Plum/ill": 2}),
            ("test/Veg/Mushroom", {"Morel": 3}),
        ],
    )
    def test_any_part_of_a_set_is_named_as_in_training(self, tmp_path, nesting, folder, expected):
        assert Counter(texts(read_labelled(tmp_path / folder, nesting))) == expected

    def test_an_unknown_or_ambiguous_class_keeps_its_own_name(self, photos, nesting):
        root = photos({"new/morel": 1, "new/Leek": 1, "new/ill": 1})
        assert sorted(texts(read_labelled(root / "new", nesting))) == ["Leek", "Morel", "ill"]

    def test_a_tables_rows_are_taken_from_every_split(self, tmp_path, nesting):
        rows = "path,label,split\ntrain/Plum/ill/0.png,Plum/ill,train\ntrain/Veg/Morel/0.png,morel,test\n"
        (tmp_path / "a.csv").write_text(rows)
        assert texts(read_labelled(tmp_path / "a.csv", nesting)) == ["Plum/ill", "Morel"]

    def test_a_folder_without_images_is_refused(self, tmp_path):
        with pytest.raises(HastcwError, match="holds no image"):
            read_labelled(tmp_path, [["a"]])


class TestChecking:
    @pytest.fixture
    def root(self, photos):
        return photos({"train/a": 3, "train/b": 1, "val/a": 1, "test/a": 2, "test/b": 1})

    def test_every_unreadable_image_is_listed_and_can_be_skipped(self, root):
        (root / "train/a/1.png").write_text("no picture")
        (root / "val/a/0.png").write_bytes((root / "val/a/0.png").read_bytes()[:99])
        (root / "test/a/link.png").symlink_to("nowhere")
        listed = r"3 of 9 images.*\n.*1\.png: not an image.*\n.*0\.png: damaged.*\n.*link\.png: No such file"
        with pytest.raises(HastcwError, match=listed + ".*\n.*--skip-unreadable"):
            checked(read_samples(root), False)
        with pytest.warns(HastcwWarning, match=listed):
            kept = checked(read_samples(root), True)
        assert sizes(kept) == [{"a": 2, "b": 1}, None, {"a": 2, "b": 1}]

    def test_skipping_may_not_empty_a_class(self, root):
        (root / "train/b/0.png").write_text("no picture")
        with pytest.warns(HastcwWarning), pytest.raises(HastcwError, match="that can be read:\n  - b"):
            checked(read_samples(root), True)
        with pytest.raises(HastcwError, match="1 of 1 images cannot be read"):
            readable(read_labelled(root / "train/b", [["b"]]), True)

    def test_a_copy_in_train_and_test_is_named(self, root):
        shutil.copy(root / "train/a/2.png", root / "test/a/copy.png")
        with pytest.warns(HastcwWarning, match=r"both train and test.*test/a/copy\.png = .*train/a/2\.png"):
            checked(read_samples(root), False)

    def test_a_class_that_cannot_be_scored_is_named(self, photos):
        with pytest.warns(HastcwWarning, match="no test image.*: rare"):
            checked(read_samples(photos({"usual": 5, "rare": 1})), False)

    def test_a_set_with_nothing_to_test_on_is_refused(self, photos):
        with pytest.raises(HastcwError, match="no image to test on"):
            checked(read_samples(photos({"a": 1, "b": 1})), False)

    def test_a_second_check_opens_only_what_has_changed(self, root, monkeypatch):
        checked(read_samples(root), False)
        shutil.copy(root / "train/a/1.png", root / "train/a/2.png")
        opened = []
        monkeypatch.setattr(cache, "open_image", lambda path, *_: opened.append(path) or noise(0))
        checked(read_samples(root), False)
        assert opened == [root / "train/a/2.png"]


def test_inputs_to_predict_keep_their_order_and_repeats(photos):
    root = photos({"a": 2, "b": 1})
    found = read_inputs([root / "b/0.png", str(root / "a"), root / "b/0.png"], "photos")
    assert found.ids == tuple(str(root / f"{name}.png") for name in ("b/0", "a/0", "a/1", "b/0"))
