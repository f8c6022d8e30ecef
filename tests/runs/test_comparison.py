from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hastcw.errors import HastcwWarning
from hastcw.metrics.latents import Latents
from hastcw.runs.comparison import compare
from hastcw.training.config import Config
from tests.trees import nested, orchard

pytestmark = pytest.mark.filterwarnings("error::hastcw.errors.HastcwWarning")


def run(folder, *, right=10, tree=None, photos="photos/Fuji", images=10, **settings):
    """What `compare` reads of a run, which gets so many of its images right."""
    predicted = ["Fuji"] * right + ["Melrose"] * (images - right)
    paths = [f"{photos}/{image}.jpg" for image in range(images)]
    latents = Latents(np.eye(images), ["Fuji"] * images, predicted, paths)
    return SimpleNamespace(
        folder=Path(folder),
        name=Path(folder).name,
        config=Config(**{"method": "tree"} | settings),
        tree=tree or orchard(),
        latents=latents,
        held_out=latents,
        record=SimpleNamespace(backbone=None),
        training_data=None,
    )


def _members(groups):
    return {group.name: [member.name for member in group.runs] for group in groups}


def test_runs_that_differ_only_in_seed_become_a_mean_and_a_spread():
    seeds = [run(f"wide-seed{seed}", seed=seed, right=right) for seed, right in enumerate([5, 7, 9])]
    tree, plain = compare([seeds[0], run("baseline", method="plain", right=6), *seeds[1:]])
    assert (tree.name, tree.settings, plain.name) == ("wide", {"method": "tree"}, "baseline")
    assert (tree.mean("top1"), tree.spread("top1")) == pytest.approx((0.7, 0.2))
    assert (plain.mean("top1"), plain.spread("top1")) == (0.6, None)


def test_a_figure_that_some_seeds_lack_is_the_mean_of_the_others():
    (group,) = compare([run("a", seed=0, right=10), run("b", seed=1, right=9)])
    summary = group.as_dict()
    assert (summary["name"], summary["mistake_severity"], summary["mistake_severity_spread"]) == ("tree", 1, None)
    assert (summary["cpcc"], summary["cpcc_reason"]) == (None, "fewer than three classes have samples")


def test_neither_a_folder_given_twice_nor_a_copy_counts_as_another_seed():
    assert _members(compare([run("a"), run("x/../a"), run("copy")])) == {"a": ["a"], "copy": ["copy"]}


def test_runs_of_one_name_go_by_their_folders():
    groups = compare([run("x/run", epochs=1), run("y/run", epochs=2)])
    assert [Path(group.name) for group in groups] == [Path("x/run"), Path("y/run")]


def test_runs_on_different_trees_are_kept_apart_with_a_warning():
    with pytest.warns(HastcwWarning, match="2 different trees"):
        assert len(compare([run("a"), run("b", seed=1, tree=nested(["Fuji", "Melrose"]))])) == 2


def test_runs_on_different_data_are_kept_apart_with_a_warning():
    with pytest.warns(HastcwWarning, match="2 different sets of samples"):
        assert len(compare([run("a"), run("b", seed=1, images=12)])) == 2


def test_the_same_photos_in_another_place_are_the_same_images():
    assert len(compare([run("a"), run("b", seed=1, photos="moved/here/Fuji")])) == 1
