from pathlib import Path

import pytest

from hastcw import HastcwError
from hastcw.training.config import Config, read_settings
from tests.trees import nested


def flat(classes):
    return nested([f"c{number}" for number in range(classes)])


def test_every_wrong_setting_is_named_at_once():
    with pytest.raises(HastcwError, match=r"(?s)method = 'best'.*epochs = 0.*'epoks'; did you mean 'epochs'"):
        Config.of({"method": "best", "epochs": 0, "epoks": 3})


def test_paper_inside_the_network_takes_a_cayley_step_every_30_batches_throughout():
    config = Config.of({"method": "Paper", "layers": "layer4.1.bn1"}).settle(2640, flat(96))
    assert (config.solver, config.align_every, config.align_until, config.sampler) == ("cayley", 30, 1, "tree")


def test_the_file_of_the_papers_settings_gives_what_the_paper_states():
    """Its section IV-A2, its Algorithm 2 and its Eq. 6."""
    stated = {"optimizer": "adam", "learning_rate": 0.1, "batch_size": 64, "weight_decay": 0.01, "alpha": 1, "beta": 1}
    stated |= {"sampler": "random", "solver": "cayley", "align_every": 30, "align_until": 1, "shrinkage": 0}
    stated |= {"reduction": "sum", "relative": False, "concept_images": 64}
    config = Config.given(Path(__file__).parents[2] / "evaluation/paper.toml", {}).settle(2640, flat(96))
    assert config.model_dump(include=set(stated)) == stated


def test_head_is_widened_for_many_concepts_and_trained_longer_on_few_samples():
    config = Config(method="tree").settle(100, flat(700))
    assert config.dimensions > 700
    assert config.epochs == 300


@pytest.mark.parametrize(
    ("settings", "method"),
    [({"seed": 1, "mirror": True, "fine_tune": False}, "prior"), ({"epochs": 60}, "tree"), ({"layers": "bn1"}, "tree")],
)
def test_a_setting_of_networks_selects_tree_where_no_method_is_named(settings, method):
    assert Config.of(settings).method == method


def test_the_solved_method_refuses_a_setting_of_networks():
    with pytest.raises(HastcwError, match=r"(?s)solved and not trained.*epochs"):
        Config.of({"method": "prior", "epochs": 3})


def test_a_tree_past_the_limit_is_refused_and_one_at_it_is_not():
    Config(method="tree").check(axes=8192)
    with pytest.raises(HastcwError, match=r"8,193 axes.*limit is 8,192"):
        Config(method="tree").check(axes=8193)


@pytest.mark.parametrize(
    ("settings", "classifier"),
    [({}, "evidence"), ({"fine_tune": True}, "evidence"), ({"layers": "bn1"}, "linear"), ({"dimensions": 9}, "linear")],
)
def test_evidence_decides_wherever_every_concept_has_an_axis_in_a_head(settings, classifier):
    assert Config.of(settings).settle(100, flat(10)).method_for(axes=10).classifier == classifier


def test_given_settings_are_never_changed():
    given = {"epochs": 60, "dimensions": 256, "batch_size": 512, "solver": "procrustes", "method": "paper"}
    for layers in [], ["bn1"]:
        assert Config.of(given | {"layers": layers}).settle(100, flat(700)).model_dump(include=set(given)) == given


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", "image-size = 64\nlearning_rate = 1e-3"),
        ("a.TOML", "\ufeff# mine\r\n\r\nImage_Size = 64\r\nlearning_rate = 1e-3\r\n"),
        ("a.yaml", "image size: 64\nlearning-rate: 1e-3"),
        ("a.json", '{\n\t"image_size": 64,\n\t"learning_rate": 1e-3\n}'),
    ],
)
def test_settings_files_read_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert Config.of(read_settings(tmp_path / name)) == Config(method="tree", image_size=64, learning_rate=0.001)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "epochs: 3", "line 1"),
        ("a.yaml", "epochs = 3", "one setting a line"),
        ("a.yaml", "epochs: 3\nEpochs: 4", "'epochs' twice"),
        ("a.yaml", "epochs: 3\nepochs: 4", "'epochs' twice"),
        ("a.json", '{"epochs": 3, "epochs": 4}', "'epochs' twice"),
    ],
)
def test_unclear_settings_file_is_refused_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(HastcwError, match=cause):
        read_settings(tmp_path / name)


@pytest.mark.parametrize("repeat", ["[{}]", "{{<<: [{}]}}"], ids=["lists", "merges"])
def test_aliases_that_multiply_are_refused_and_a_plain_one_is_read(tmp_path, repeat):
    levels = [f"a{n + 1}: &a{n + 1} " + repeat.format(", ".join([f"*a{n}"] * 9)) for n in range(6)]
    (tmp_path / "a.yaml").write_text("\n".join(["a0: &a0 {x: 1}", *levels]))
    with pytest.raises(HastcwError, match=r"a\.yaml, line \d: its aliases repeat more than the limit"):
        read_settings(tmp_path / "a.yaml")
    (tmp_path / "a.yaml").write_text("alpha: &both 2\nbeta: *both")
    assert read_settings(tmp_path / "a.yaml") == {"alpha": 2, "beta": 2}


@pytest.mark.parametrize("value", ["!!int", "!!bool maybe", "!!timestamp x"])
def test_value_that_does_not_fit_its_yaml_tag_is_refused(tmp_path, value):
    (tmp_path / "a.yaml").write_text(f"seed: {value}")
    with pytest.raises(HastcwError, match=r"a\.yaml cannot be read as settings"):
        read_settings(tmp_path / "a.yaml")


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_name_with_half_a_character_is_refused(tmp_path, name):
    (tmp_path / name).write_text(r'{"epochs\ud800": 1}')
    with pytest.raises(HastcwError, match=r"did you mean 'epochs'|not valid YAML"):
        Config.given(tmp_path / name, {})
