import io

import numpy as np
import pytest
from PIL import Image
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import confusion_matrix
from sklearn.preprocessing import minmax_scale

from hastcw import HastcwError, explain
from hastcw.explain.galleries import mistakes, strongest
from hastcw.explain.study import Study
from hastcw.explain.style import BLUE, GREEN, ORANGE
from hastcw.explain.tanglegram import _untangled
from tests.explain.awkward import NAMES
from tests.explain.charts import dots, rows, texts
from tests.explain.studies import made_up
from tests.trees import diseases, nested

IN_TREE_ORDER = ["Fuji", "Melrose", "Anjou", "Bosc", "Parkinsonia", "Snake Weed"]


@pytest.fixture(scope="module")
def study(head):
    return Study(head)


@pytest.mark.parametrize(
    ("figure", "arguments", "name"),
    [
        (explain.latent_map, [NAMES[4]], NAMES[4]),
        (explain.concept_plane, NAMES[4:6], NAMES[4]),
        (explain.top_photos, [NAMES[:2]], NAMES[0]),
        (explain.activation_tree, [0], NAMES[2]),
        (explain.score_tree, [], NAMES[0]),
        (explain.implied_tree, [], NAMES[5]),
        (explain.confusions, [], NAMES[6]),
        (explain.axis_correlations, [], NAMES[8]),
        (explain.tree_distances, [], "Steps apart in the ontology"),
        (explain.worst_mistakes, [], "=<b>run: The worst mistakes"),
        (explain.training_curves, [], "class loss"),
    ],
)
def test_each_figure_is_valid_names_its_run_and_draws_names_as_text(awkward, figure, arguments, name):
    drawn = texts(figure(awkward, *arguments))
    assert name in drawn
    assert any(text.startswith("=<b>run: ") for text in drawn)


def test_a_figure_saves_as_png_with_its_photos(head, tmp_path):
    explain.top_photos(head.folder, "fuji").save(tmp_path / "top.png")
    red, green, _ = Image.open(io.BytesIO((tmp_path / "top.png").read_bytes())).convert("RGB").getpixel((60, 130))
    assert red > 150 > green


def test_a_figure_shows_in_a_notebook(study):
    assert "Confusions" in explain.confusions(study)._repr_mimebundle_()["text/html"]


def test_choosing_a_concept_lights_the_photos_of_its_subtree(study, head):
    apples = np.isin(head.latents.labels, ["Fuji", "Melrose"]).sum()
    assert len(dots(explain.latent_map(study, "apple"), "#dde1e6")) == 30 - apples == 19


def test_the_plane_places_photos_by_the_two_axes_and_the_narrower_concept_wins(study, head):
    chart = explain.concept_plane(study, "Apple", "Fuji")
    expected = minmax_scale(head.latents.z)[:, [head.tree.axes.index("Apple"), head.tree.axes.index("Fuji")]]
    places = [(dot["x"], dot["y"]) for dot in sorted(rows(chart, "row"), key=lambda dot: dot["row"])]
    np.testing.assert_allclose(places, expected, atol=1e-3)
    assert (len(dots(chart, BLUE)), len(dots(chart, ORANGE))) == (5, 6)


def test_confusions_are_scikit_learns_in_tree_order(study, head):
    matrix = np.zeros((6, 6))
    for cell in rows(explain.confusions(study), "count"):
        matrix[cell["y"], cell["x"]] = cell["count"] / cell["of"]
    expected = confusion_matrix(head.latents.labels, head.latents.predicted, labels=IN_TREE_ORDER, normalize="true")
    np.testing.assert_allclose(matrix, expected, atol=1e-3)


def test_axis_correlations_are_in_tree_order(study, head):
    order = ["Fruit", "Apple", *IN_TREE_ORDER[:2], "Pear", *IN_TREE_ORDER[2:4], "Weed", *IN_TREE_ORDER[4:]]
    expected = np.corrcoef(head.latents.z[:, [head.tree.axes.index(id_) for id_ in order]].T)
    np.testing.assert_allclose(
        [row["value"] for row in rows(explain.axis_correlations(study), "value")], expected, atol=6e-3
    )


def test_each_pair_of_classes_stands_at_its_steps_and_its_centroids_distance(study, head):
    z, labels = head.latents.z, head.latents.labels
    pairs = {frozenset(dot["tip"].split(" and ")): dot for dot in rows(explain.tree_distances(study), "tip")}
    gaps = {pair: np.linalg.norm(np.subtract(*(z[labels == name].mean(0) for name in pair))) for pair in pairs}
    assert len(pairs) == 15
    for other, steps in {"Melrose": 2, "Bosc": 4, "Parkinsonia": 5}.items():
        pair = frozenset(["Fuji", other])
        assert round(pairs[pair]["x"]) == steps
        assert pairs[pair]["y"] == pytest.approx(gaps[pair] / np.mean([*gaps.values()]), abs=1e-3)


def test_trees_that_agree_are_drawn_without_a_crossing(study):
    # Pears lie between the apples and the weeds, and the ontology's own order does not.
    line = {"Fuji": 31.0, "Melrose": 30.0, "Anjou": 20.0, "Bosc": 21.0, "Parkinsonia": 0.0, "Snake Weed": 1.0}
    leaves = [study.find(name) for name in line]
    concepts, places = _untangled(study, leaves, linkage(np.array([*line.values()])[:, None], "average"))
    assert [concept for concept in concepts if concept in leaves] == [leaves[at] for at in np.argsort(places)]


def test_top_photos_are_the_highest_in_each_layer_with_intruders_marked(inside):
    study, column = Study(inside), inside.tree.axes.index("Apple")
    assert len(inside.activations) == 2
    for activations in inside.activations.values():
        highest = sorted(range(60), key=lambda row: -activations[row, column])[:5]
        expected = [(row, inside.latents.labels[row] not in ("Fuji", "Melrose")) for row in highest]
        assert strongest(study, study.find("Apple"), activations) == expected


def test_a_misfiled_photo_is_the_worst_mistake(study):
    assert [study.caption(row) for row in mistakes(study)] == ["weed.png", "anjou.png"]


def test_the_activation_tree_marks_the_path_to_the_predicted_class(study, head):
    row = head.latents.labels.tolist().index("Melrose")
    chart = explain.activation_tree(study, row)
    names = {line["y"]: line["tip"] for line in rows(chart, "stem_x")}
    marked = {names[bar["y"]]: bar["value"] for bar in rows(chart, "value") if bar["bold"]}
    scaled = dict(zip(head.tree.axes, minmax_scale(head.latents.z)[row], strict=False))
    assert marked == pytest.approx({name: scaled[name] for name in ("Fruit", "Apple", "Melrose")}, abs=1e-3)


def test_what_a_run_cannot_support_is_refused_with_the_reason(single, study):
    for figure in explain.concept_plane, explain.tree_distances, explain.implied_tree, explain.axis_correlations:
        with pytest.raises(HastcwError, match="two"):
            figure(single)
    with pytest.raises(HastcwError, match="covers every photo"):
        explain.top_photos(single, ["Fuji"])
    with pytest.raises(HastcwError, match="It has head"):
        explain.top_photos(study, layer="bn9")
    with pytest.raises(HastcwError, match="from 0 to 29"):
        explain.activation_tree(study, 30)


def test_a_sample_counts_under_each_of_its_parents():
    study = made_up(diseases(), ["Tomato Blight"] * 4 + ["Potato Blight"] * 2 + ["Tomato Mould"])
    assert len(dots(explain.latent_map(study, "Blight"), "#dde1e6")) == 1
    plane = explain.concept_plane(study, "Tomato", "Blight")
    assert [len(dots(plane, colour)) for colour in (BLUE, ORANGE, GREEN)] == [1, 2, 4]
    bold = {row["tip"] for row in rows(explain.activation_tree(study, 0), "stem_x") if row["bold"]}
    assert bold == {"Crop", "Tomato", "Disease", "Blight", "Tomato Blight"}


def test_a_missed_label_is_taken_for_the_one_that_is_wrongly_added():
    study = made_up(nested(["a", "b", "c"]), ["a|b", "a|b", "c", ""], ["a|c", "a", "c", "b"])
    cells = {(cell["y"], cell["x"]): (cell["count"], cell["of"]) for cell in rows(explain.confusions(study), "count")}
    assert cells == {(0, 0): (2, 2), (1, 2): (1, 2), (2, 2): (1, 1)}


def test_a_row_of_an_array_is_shown_by_its_id():
    study = made_up(nested(["a", "b"]), ["a", "a|b"], ["a", ""])
    assert {"lab/1", "a + b"} <= set(texts(explain.worst_mistakes(study)))
    assert {"lab/0", "lab/1"} <= set(texts(explain.top_photos(study)))
