import pytest

import hastcw
from hastcw.data.files import find_images
from hastcw.data.folders import class_labels, read_folders
from hastcw.errors import HastcwError, HastcwWarning
from hastcw.formats.paths import path_ids


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_images(folder)]


def test_hidden_and_stray_files_are_passed_over(tmp_path):
    touch(tmp_path, "b/2.JPG", "b/1.png", "a/1.Tiff", "a/notes.txt", "a/._1.jpg", ".git/1.jpg", "__MACOSX/a/1.jpg")
    assert found(tmp_path) == ["a/1.Tiff", "b/1.png", "b/2.JPG"]


def test_links_are_followed_but_not_back_up(tmp_path):
    touch(tmp_path, "store/1.jpg", "set/a/1.jpg")
    (tmp_path / "set/b").symlink_to(tmp_path / "store")
    (tmp_path / "set/a/loop").symlink_to(tmp_path / "set")
    (tmp_path / "set/a/up").symlink_to(tmp_path)
    (tmp_path / "set/a/broken.jpg").symlink_to(tmp_path / "gone.jpg")
    assert found(tmp_path / "set") == ["a/1.jpg", "a/broken.jpg", "b/1.jpg"]


def test_the_tree_is_the_nesting_of_the_training_split(tmp_path):
    touch(tmp_path, "Train/Fruit/Fuji/1.jpg", "Train/Fruit/docs/a.txt", "Valid/Leek/1.jpg", "extra/x/1.jpg")
    graph = read_folders(tmp_path)
    assert (list(graph.names), graph.parents) == (["Fruit", "Fuji"], {"Fuji": ["Fruit"]})


def test_a_name_in_several_branches_is_told_by_its_path(tmp_path):
    touch(tmp_path, "Plum/healthy/1.jpg", "Pear/healthy/1.jpg", "Pear/scab/1.jpg")
    with pytest.warns(HastcwWarning, match="'healthy'"):
        graph = read_folders(tmp_path)
    assert graph.parents == {"Pear/healthy": ["Pear"], "scab": ["Pear"], "Plum/healthy": ["Plum"]}


def test_a_path_never_takes_the_id_of_a_name_with_a_slash():
    assert len(set(path_ids([("a", "x"), ("b", "x"), ("a/x",)]).values())) == 5


def test_a_folder_without_classes_is_refused(tmp_path):
    touch(tmp_path, "1.jpg")
    with pytest.raises(HastcwError, match="no folders of images"):
        read_folders(tmp_path)


@pytest.mark.parametrize(
    ("folder", "label"),
    [
        ("Veg/Fungi/Morel", "Morel"),
        ("morel", "Morel"),
        ("Plum/healthy", "Plum/healthy"),
        ("Orchard/Plum/healthy", "Plum/healthy"),
        ("healthy", "healthy"),
        ("Plum/scab", "Plum/scab"),
        ("Veg/Leek", "Leek"),
    ],
)
def test_a_test_folder_takes_the_label_of_the_only_training_folder_that_it_can_be(folder, label):
    training = [("Veg", "Morel"), ("Plum", "healthy"), ("Pear", "healthy"), ("Pear", "scab")]
    labels = class_labels(training, [folder.split("/")])
    assert labels[tuple(folder.split("/"))] == label
    assert [labels[known] for known in training] == ["Morel", "Plum/healthy", "Pear/healthy", "scab"]


def test_train_beside_bus_and_car_is_a_class_and_no_split(tmp_path):
    for name in "bus", "car", "train":
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").touch()
    assert hastcw.load_tree(tmp_path).names == ("bus", "car", "train")
