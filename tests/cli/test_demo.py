"""The demo, and the commands that it prints, as a newcomer types them."""

import io
import re
import shlex
from collections import Counter
from contextlib import redirect_stdout

import pytest
from sklearn.linear_model import LogisticRegression

import hastcw
from hastcw.cli.app import main
from hastcw.data.garments import CLASSES


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Its run, and what it printed."""
    folder = tmp_path_factory.mktemp("demo") / "my run"
    with redirect_stdout(io.StringIO()) as printed:
        main(["demo", "--out", str(folder)])
    return hastcw.load(folder), printed.getvalue()


def shares(printed, row):
    """Of right classes and of right groups."""
    return [float(share) / 100 for share in re.search(rf"{row} +([\d.]+)% +([\d.]+)%", printed).groups()]


def test_the_default_method_learns_the_garments_from_five_exact_labels_a_class(demo):
    run, _ = demo
    labels = Counter(run.training_data.labels[run.training_data.learned].tolist())
    assert [labels[name] for name in CLASSES] == [5] * 10
    assert run.config.method == "prior"
    assert run.score()["top1"] >= 0.75
    assert run.score()["axis_auc"] >= 0.95


def test_the_figures_are_the_runs_and_the_flat_rival_is_no_straw_man(demo):
    run, printed = demo
    (right, in_group), (flat_right, flat_in_group) = shares(printed, "with the ontology"), shares(printed, "flat model")
    assert right == pytest.approx(run.score()["top1"])
    assert right > flat_right + 0.03
    assert in_group > flat_in_group > flat_right

    data = run.training_data
    exact = data.learned & [label in CLASSES for label in data.labels]
    plain = LogisticRegression().fit(data.features[exact], data.labels[exact])
    assert flat_right >= plain.score(data.features[~data.learned], data.labels[~data.learned])


def test_the_command_that_is_shown_gives_the_answer_that_is_shown(demo, capsys):
    command, answer = re.search(r"\$ hastcw (.*)\n +(.*\n +evidence: .*)", demo[1]).groups()
    main(shlex.split(command))
    assert answer in capsys.readouterr().out


def test_a_second_demo_leaves_the_first_alone(demo, capsys):
    with pytest.raises(SystemExit):
        main(["demo", "--out", str(demo[0].folder)])
    assert "--overwrite" in capsys.readouterr().err
