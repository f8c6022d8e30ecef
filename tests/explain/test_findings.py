from hastcw.explain.findings import findings
from tests.explain.studies import answered
from tests.trees import diseases, nested, orchard


def test_a_rare_class_that_is_lost_comes_before_a_large_ones_slips_and_a_single_mistake_last():
    counts = {("Fuji", "Fuji"): 450, ("Fuji", "Melrose"): 50, ("Melrose", "Melrose"): 98, ("Melrose", "Fuji"): 2}
    found = findings(answered(orchard(), counts | {("Anjou", "Snake Weed"): 10, ("Mango", "Bosc"): 1}))
    assert [one.title for one in found] == [
        "Anjou is taken for Snake Weed",
        "Fuji is taken for Melrose",
        "Mango is taken for Bosc",
    ]
    assert found[0].words.startswith("In 10 of its 10 held-out samples. They share no concept")
    assert found[1].words.startswith("In 50 of its 500 held-out samples, and the reverse in 2. Both fall under Apple")
    assert (found[1].rows, found[0].likeness) == (list(range(450, 500)), None)
    assert 500 <= found[1].likeness < 598


def test_what_two_classes_share_is_found_by_any_parent():
    (found,) = findings(answered(diseases(), {("Tomato Blight", "Potato Blight"): 3}))
    assert "Blight" in found.words


def test_with_several_labels_each_is_missed_or_wrongly_seen():
    study = answered(nested(["a", "b", "c"]), {("a|b", "a"): 9, ("b", "b"): 1, ("", "c"): 4, ("c", "c"): 4})
    missed, added = findings(study)
    assert (missed.title, missed.words[:32]) == ("b is missed", "In 9 of its 10 held-out samples.")
    assert (added.title, added.words[:13]) == ("c is found where the labels lack it", "In 4 of the 8")


def test_a_faultless_run_has_nothing_to_look_at():
    assert findings(answered(orchard(), {("Fuji", "Fuji"): 2})) == []
