"""Photos as people zip them. No picture is opened, so the files are empty."""

import json
import warnings
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hastcw.data.folders import read_folders
from hastcw.data.reading import read_inputs, read_labelled, read_samples, read_unsplit
from hastcw.errors import HastcwError
from tests.data.pictures import write_pictures

EACH = [(n, ("ash", "elm", "yew")[n // 4], ("train", "test")[n % 2]) for n in range(12)]
COMPOSED, DECOMPOSED = "\xe9rable", "e\u0301rable"


@pytest.fixture
def read(tmp_path, capsys):
    """Write the files, and read the set: each file's labels and split by its path, and all that was said."""

    def write_and_read(paths, tables=None, give=".", **options):
        for path, lines in (dict.fromkeys(paths, ()) | (tables or {})).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text("\n".join(lines), encoding="utf-8")
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = read_samples(tmp_path / give, **options)
        rows = zip(found.inputs, found.labels, found.splits, strict=True)
        said = "\n".join([capsys.readouterr().err, *(str(warning.message) for warning in caught)])
        seen = {path.relative_to(tmp_path).as_posix(): ("|".join(labels), split) for path, labels, split in rows}
        return seen, said.replace(str(tmp_path), "")

    return write_and_read


def laid_out(pattern):
    return {pattern.format(n=n, c=c, s=s, S=s.title(), k=n % 3): (c, s) for n, c, s in EACH}


def table(header, pattern):
    return {"a.csv": [header, *laid_out(pattern)]}


def labels(seen):
    return {path: own[0] for path, own in seen.items()}


@pytest.mark.parametrize(
    "pattern",
    [
        "bundle/v2/{s}/{c}/{n}.jpg",
        "train_test_split/{s}/{c}/{n}.jpg",
        "leaf_{s}/leaf_{s}/{c}/{n}.jpg",
        "{s}/{s}/{c}/{n}.jpg",
        "{S}Set/{c}/{n}.jpg",
        "{s}2017/{c}/{n}.jpg",
        "{S}ing Data/{c}/{n}.jpg",
        "{c}/{s}/{n}.jpg",
        "bundle/{c}/{S}/{n}.jpg",
        "{c}/{c}_{s}/{n}.jpg",
        "{c}_{s}/{n}.jpg",
    ],
)
def test_split_folders_are_found_wherever_they_lie(read, tmp_path, pattern):
    assert read(laid_out(pattern))[0] == laid_out(pattern)
    assert read_folders(tmp_path).names == {"ash": "ash", "elm": "elm", "yew": "yew"}
    assert sorted(read_labelled(tmp_path, [["ash"], ["elm"], ["yew"]]).labels) == [(c,) for _, c, _ in EACH]


def test_a_class_may_lack_a_split_inside_it_and_what_lies_in_none_is_named(read):
    wanted = laid_out("{c}/{s}/{n}.jpg") | {"oak/train/1.jpg": ("oak", "train")}
    seen, said = read([*wanted, "ash/extra/1.jpg", "fir/1.jpg", "elm/loose.jpg"])
    assert seen == wanted
    assert all(name in said for name in ("ash/extra", "fir", "elm/loose.jpg"))


@pytest.mark.parametrize("classes", [["bullet_train", "test_tube"], ["valid", "invalid"], ["Rail/train", "Road/bus"]])
def test_classes_that_are_only_named_like_splits_stay_classes_and_are_named(read, classes):
    seen, said = read([f"{name}/{n}.jpg" for name in classes for n in range(2)])
    assert set(labels(seen).values()) == {name.split("/")[-1] for name in classes}
    assert classes[0] in said


def test_folds_are_no_classes_and_stay_whole(read):
    seen, said = read(wanted := laid_out("fold_{k}/{c}/{n}.jpg"))
    assert labels(seen) == labels(wanted)
    assert len({(path[:6], split) for path, (_, split) in seen.items()}) == 3
    assert "fold_0" in said


def test_several_ways_to_split_one_set_are_refused(read):
    with pytest.raises(HastcwError, match="several ways to split one set: fold0, fold1"):
        read([*laid_out("fold0/{s}/{c}/{n}.jpg"), *laid_out("fold1/{s}/{c}/{n}.jpg")])


def test_two_unicode_forms_are_one_name_in_folders_labels_and_paths(read):
    paths = [f"{COMPOSED}/1.jpg", f"{DECOMPOSED}/2.jpg"]
    assert labels(read(paths)[0]) == dict.fromkeys(paths, COMPOSED)
    rows = {"a.csv": ["path,label", f"{COMPOSED}/1.jpg,{DECOMPOSED}", f"{COMPOSED}/2.jpg,{COMPOSED}"]}
    assert labels(read([], rows, "a.csv")[0]) == dict.fromkeys(paths, COMPOSED)


@pytest.mark.parametrize("name", ["annotations.json", "labels.csv", "meta/test_list.txt", "b0/0.txt", "metadata.csv"])
def test_a_file_that_may_hold_labels_is_named(read, name):
    assert name in read(laid_out("b{k}/{n}.jpg"), {name: ["file_name,text"]})[1]


@pytest.mark.parametrize(
    ("name", "path", "header", "columns"),
    [
        ("{s}/metadata.csv", "{n}.jpg", "file_name,label", None),
        ("{s}/_classes.csv", "{n}.jpg", "filename,kind", "label=kind"),
        ("{s}.csv", "{n}", "id,label", {"path": "id"}),
    ],
)
def test_a_table_for_each_split_labels_a_folder(read, name, path, header, columns):
    rows = {s: [f"{path.format(n=n)},{c}" for n, c, own in EACH if own == s] for s in ("train", "test")}
    wanted = laid_out("{s}/{n}.jpg")
    assert read(wanted, {name.format(s=s): [header, *rows[s]] for s in rows}, columns=columns)[0] == wanted


def test_metadata_wins_over_shards_and_what_it_does_not_list_is_named(read, tmp_path):
    wanted = laid_out("{s}/part{k}/{n}.jpg")
    rows = ["file_name,label", *laid_out("{s}/part{k}/{n}.jpg,{c}")]
    seen, said = read([*wanted, "train/part0/odd.jpg"], {"metadata.csv": rows})
    assert (seen, "odd.jpg" in said) == (wanted, True)


def test_metadata_that_repeats_the_folders_leaves_their_nesting(read, tmp_path):
    read(laid_out("tree/{c}/{n}.jpg"), {"metadata.csv": ["file_name,label", *laid_out("tree/{c}/{n}.jpg,{c}")]})
    assert read_folders(tmp_path).parents == {c: ["tree"] for _, c, _ in EACH}


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("path,label,data set", "p/{n}.jpg,{c},{S}", None),
        ("id,kind,part", "{n},{c},{s}", ["path=ID", "label=2", "split=part"]),
        ("id,group,set", "{n}.0,{c},{s}", {"path": "id", "label": "group"}),
        ("file,label,split", "{n}.JPG,{c},{s}", None),
        ("", "{n},{c},{s}", ["path=1", "label=2"]),
    ],
)
def test_columns_go_by_name_or_number_and_files_are_looked_up(read, header, row, columns):
    wanted = laid_out("p/{n}.jpg")
    assert read(wanted, table(header, row), "a.csv", columns=columns)[0] == wanted


def test_two_columns_need_no_header_and_split_folders_in_the_paths_count(read):
    wanted, rows = laid_out("{s}/{n}.jpg"), table("", "{c},{s}/{n}.jpg")
    assert read(wanted, rows, "a.csv")[0] == wanted
    assert {split for _, split in read([], None, "a.csv", columns="split=none")[0].values()} == {"train", "val", "test"}


def test_namesakes_are_told_apart_by_split_and_label_or_refused(read):
    wanted = {f"{s}/{c}/1.jpg": (c, s) for _, c, s in EACH}
    assert read(wanted, table("path,label,split", "1,{c},{s}"), "a.csv")[0] == wanted
    with pytest.raises(HastcwError, match=r"line 2: '1' may be .*test/ash/1\.jpg, .*train/ash/1\.jpg"):
        read([], table("path,label", "1,{c}"), "a.csv")


def test_a_missing_file_is_not_replaced_by_its_mask(read):
    seen, _ = read(["1.jpg", "masks/2.jpg"], {"a.csv": ["path,label", "1.jpg,a", "2.jpg,a"]}, "a.csv")
    assert sorted(seen) == ["1.jpg", "2.jpg"]


@pytest.mark.parametrize(("heading", "true_for"), [("is_valid", "test"), ("is_training_image", "train")])
def test_a_split_flag_is_asked_about_and_can_be_used(read, heading, true_for):
    wanted = laid_out("{n}.jpg")
    rows = {"a.csv": [f"path,label,{heading}", *(f"{n}.jpg,{c},{s == true_for}" for n, c, s in EACH)]}
    with pytest.raises(HastcwError, match=f"--columns split={heading} to use it, or --columns split=none"):
        read(wanted, rows, "a.csv")
    assert read([], None, "a.csv", columns=f"split={heading}")[0] == wanted


@pytest.mark.parametrize("heading", ["patient_id", "Patient", "PatientID", "lesion_id", "Subject No."])
def test_a_column_of_patients_keeps_each_whole_unless_it_is_turned_off(read, tmp_path, heading):
    seen, _ = read(laid_out("{n}.jpg"), table(f"path,label,{heading}", "{n}.jpg,{c},{k}"), "a.csv")
    assert len({(int(path[:-4]) % 3, split) for path, (_, split) in seen.items()}) == 3
    assert read_unsplit(tmp_path / "a.csv", columns="group=none").groups is None


@pytest.mark.parametrize("heading", ["patient age", "age group", "lesion type", "caption"])
def test_a_column_that_only_describes_the_samples_is_no_group(read, tmp_path, heading):
    read(laid_out("{n}.jpg"), table(f"path,label,{heading}", "{n}.jpg,{c},{k}"), "a.csv")
    assert read_unsplit(tmp_path / "a.csv").groups is None


@pytest.mark.parametrize(
    ("header", "row", "doubtful", "flag", "decided"),
    [
        ("label,kfold", "{c},{n}", [], "split=none", ["split=none", "group=kfold"]),
        ("label,Usage", "{c},Public{S}", [], "split=Usage", ["split=none"]),
        ("label,plant", "{c},{k}", [], "group=plant", ["group=none"]),
        ("label,patient_id,lesion_id", "{c},{k},{k}", [], "group=lesion_id", ["group=patient_id"]),
        ("label", "x|{c}", [], "labels=label", ["labels=label"]),
        ("kind,grade", "{c},{k}", ["label=kind", "label=grade"], "labels=grade", ["label=kind", "labels=grade"]),
    ],
)
def test_a_table_with_two_readings_is_refused_until_a_flag_chooses(read, header, row, doubtful, flag, decided):
    with pytest.raises(HastcwError, match=f"--columns {flag}"):
        read(laid_out("{n}.jpg"), table(f"path,{header}", "{n}.jpg," + row), "a.csv", columns=doubtful)
    assert len(read([], None, "a.csv", columns=decided)[0]) == 12


def test_a_folder_that_may_be_held_out_is_not_trained_on_unasked(read):
    paths = ["photos/1.jpg", "photos/2.jpg", "test/3.jpg"]
    with pytest.raises(HastcwError, match=r"test may be held out.*--columns split=none"):
        read(paths, {"a.csv": ["path,label", *(f"{path},a" for path in paths)]}, "a.csv")


def test_unlabelled_photos_in_a_test_folder_are_not_learned_from(read):
    rows = {"a.csv": ["path,label", "train/1.jpg,a", "train/2.jpg,a", "extra/3.jpg,", "test/4.jpg,"]}
    seen, _ = read(["train/1.jpg"], rows, "a.csv")
    assert (seen["extra/3.jpg"], "test/4.jpg" in seen) == (("", "unlabelled"), False)


@pytest.mark.parametrize("give", [".", "metadata.jsonl"])
@pytest.mark.parametrize(
    ("written", "expected"), [(["é", 7, None], ["é", "7", ""]), ([["b", "a"], ["c"], []], ["a|b", "c", ""])]
)
def test_json_lines_give_the_labels(read, tmp_path, give, written, expected):
    paths = ["part0/1.jpg", "part0/2.jpg", "part1/3.jpg"]
    lines = [json.dumps({"file_name": path, "label": label}) for path, label in zip(paths, written, strict=True)]
    assert labels(read(paths, {"metadata.jsonl": [*lines, ""]}, give)[0]) == dict(zip(paths, expected, strict=True))
    assert ("unlabelled" in read_unsplit(tmp_path / give).splits) == (None in written)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"metadata.jsonl": ['{"file_name": "a/1.jpg", "label": "x"}', '{"file_name": "a/']}, "line 2: this is not"),
        ({"metadata.csv": ["file_name,label", 'a/1.jpg,"x']}, "Close the quote"),
        ({"metadata.parquet": []}, "Save it as metadata.csv"),
        ({"metadata.csv": ["path,label", "a/1.jpg,x"], "a/metadata.csv": ["path,label", "1.jpg,y"]}, "'y'.*'x'"),
    ],
)
def test_the_folders_never_stand_in_for_metadata_that_cannot_be_used(read, tables, message):
    with pytest.raises(HastcwError, match=message):
        read(["a/1.jpg"], tables)


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [
        (["labels", "b | a", "a", ""], None, ["a|b", "a", ""]),
        (["tags", "b|a", "a", "b"], ["label=tags"], ["a|b", "a", "b"]),
        (["label", "x|a", "x|b", "x|b"], "label=label", ["x|a", "x|b", "x|b"]),
        (["a,b", "1,1.0", "TRUE,0", "0,0"], ["label=a", "label=b"], ["a|b", "a", ""]),
        (["a,b", "1,1", "1,", ","], ["label=a", "label=b"], ["a|b", "a", ""]),
        (["target,label", "x,1", "x,0", "x,1"], ["label=label"], ["1", "0", "1"]),
        (["crop,ill", "a,b", "a,NA", "c,"], {"label": ["crop", "ill"]}, ["a|b", "a", "c"]),
        (["label", "NA", "None", "a"], None, ["", "None", "a"]),
        (["label", "NA", "None", "a"], ["keep=NA"], ["NA", "None", "a"]),
    ],
)
def test_labels_come_from_lists_names_and_columns_of_0_and_1(read, rows, columns, expected):
    paths = ["1.jpg", "2.jpg", "3.jpg"]
    lines = [f"{path},{row}" for path, row in zip(["path", *paths], rows, strict=True)]
    seen, said = read(paths, {"a.csv": lines}, "a.csv", columns=columns)
    assert [labels(seen).get(path) for path in paths] == expected
    assert ("1 of 3 images have no label" in said) == ("" in expected and "NA" not in rows)
    assert ("'NA'" in said) == (columns != ["keep=NA"] and any("NA" in row for row in rows))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["kind"], "ROLE=NAME"),
        (["colour=a"], "ROLE=NAME"),
        (["path=a", "path=b"], "twice"),
        (["label=c"], "no column 'c'"),
        (["label=a", "label=b"], "line 3 has no 0 or 1 for 'b'"),
    ],
)
def test_faulty_columns_are_refused(read, columns, message):
    with pytest.raises(HastcwError, match=message):
        read(["1.jpg"], {"a.csv": ["path,a,b", "1.jpg,1,0", "2.jpg,0,"]}, "a.csv", columns=columns)


@pytest.mark.parametrize("joined", ["a b", "a; b", "['a', 'b']"])
def test_labels_joined_by_another_mark_are_named(read, joined):
    rows = ["path,labels", "1.jpg,a", "2.jpg,b", f'3.jpg,"{joined}"']
    assert f"one label: {joined!r}" in read(["1.jpg"], {"a.csv": rows}, "a.csv")[1]


def test_a_group_is_one_however_it_is_typed_and_a_blank_is_no_group():
    found = read_labelled({"x": [[0]] * 6, "labels": ["a"] * 6, "groups": ["P 1", "p  1", 7, "7.0", "", "NA"]}, [])
    assert found.groups == ("P 1", "P 1", "7", "7", "only 4", "only 5")


CELLS = [
    "1.png",
    "p/0.png",
    "0",
    "1",
    "",
    "NA",
    "a|b",
    "|",
    "train",
    "test",
    "../x",
    "/",
    "\0",
    '"',
    "total",
    "é" * 300,
]
HEADINGS = ["path", "label", "labels", "split", "group", "is_valid", "a", "", "0.png"]


@pytest.fixture(scope="module")
def beside_photos(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("any"), {"p": 2})[0].parents[1] / "a.csv"


@pytest.mark.filterwarnings("ignore::hastcw.HastcwWarning")
@given(
    st.permutations(HEADINGS),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), max_size=4),
    st.lists(st.sampled_from(["path=1", "label=2", "label=3", "labels=a", "split=3", "group=3"]), unique=True),
)
def test_any_table_is_read_or_refused_with_a_message(beside_photos, header, rows, columns):
    beside_photos.write_text("\n".join(map(",".join, [header[:3], *rows])), encoding="utf-8")
    with suppress(HastcwError):
        assert "train" in read_samples(beside_photos, columns=columns).splits


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "path\n1\nnew/0.png\n"), ("a.txt", "new/1.png\nnew/0.png"), ("a.jsonl", '{"file": 1}\n{"file": "0"}')],
)
def test_a_table_to_predict_needs_only_paths(tmp_path, name, text):
    first, second = write_pictures(tmp_path, {"new": 2})
    (tmp_path / name).write_text(text)
    assert read_inputs(tmp_path / name, "photos").inputs == (second, first)


def test_coffee_reads_as_its_authors_published_it(real_data):
    stresses = ["miner", "rust", "phoma", "cercospora"]
    published = read_samples(real_data / "coffee/published.csv", columns={"path": "id", "label": stresses})
    listed = read_samples(real_data / "coffee/labels.csv")
    expected = {path: () if own == ("healthy",) else own for path, own in zip(listed.ids, listed.labels, strict=True)}
    assert dict(zip(published.ids, published.labels, strict=True)) == expected
