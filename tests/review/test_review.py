from itertools import permutations
from threading import Event

import pytest

import hastcw
from hastcw.errors import HastcwError
from hastcw.review import answering
from hastcw.review.review import opened
from tests.review.client import reviewing

TEXTS = "ripe fuji", "wild bosc", "query", "query query"
NAMES = "Fuji", "Melrose", "Anjou", "Bosc"


@pytest.fixture
def client(text_run, tmp_path):
    with reviewing(text_run, tmp_path / "review") as client:
        client.add(*TEXTS)
        yield client


def found(client, **query):
    return [concept["name"] for concept in client.get("/concepts", **query)["concepts"]]


def test_the_queue_follows_the_ranks_of_the_table(client, text_run):
    order, card = [], client.get("/next")
    while card:
        order.append(card["row"])
        card = client.decide(card["row"], *card["chosen"])["card"]
    ranks = text_run.table(list(TEXTS)).review
    assert [ranks[row] for row in order] == [1, 2, 3, 4]
    assert order[0] in (2, 3)


def test_a_card_shows_what_predict_says(client, text_run):
    card, (answer,) = client.get("/rows/1"), text_run.predict(["wild bosc"], evidence=True)
    first = card["candidates"][0]
    assert (first["name"], first["path"], first["definition"]) == ("Bosc", ["Fruit", "Pear"], "Has a russet skin.")
    assert [one["probability"] for one in card["candidates"][:3]] == pytest.approx(
        [one.probability for one in answer.candidates], abs=1e-4
    )
    assert dict(card["evidence"][0]["reasons"])["Bosc"] == pytest.approx(answer.evidence["Bosc"], abs=1e-3)
    assert [one["name"] for one in card["wider"][:2]] == ["Pear", "Fruit"]
    assert card["new_under"]["id"] == answer.new_under.id


def test_a_novel_row_names_its_likely_parent(text_run, tmp_path, monkeypatch):
    monkeypatch.setattr("hastcw.model.answers.NOVEL_ABOVE", -1)
    with reviewing(text_run, tmp_path) as client:
        client.add("fuji melrose")
        card = client.get("/next")
    assert card["remarks"][0].startswith("Perhaps a new kind of Apple")
    assert card["new_under"]["id"] == "Apple"


def test_the_search_finds_names_definitions_misspellings_and_what_the_run_lacks(client):
    assert [found(client, find=text) for text in ("snake", "russet", "melrsoe", "mango", "zzz")] == [
        ["Snake Weed"],
        ["Bosc"],
        ["Melrose"],
        ["Mango"],
        [],
    ]
    assert (found(client), found(client, under="Pear")) == (["Fruit", "Weed"], ["Anjou", "Bosc"])


def test_a_new_class_lasts_as_long_as_a_decision_uses_it(client):
    for name in "a > b", "a|b", " ", "Mango":
        assert client.http.get("/new-class", query_string={"name": name, "parent": "Pear"}).status_code == 422
    label = client.get("/new-class", name=" Taylor's  Gold ", parent="Pear")["id"]
    last = client.decide(2, label)["state"]["last"]
    assert (client.column("label")[2], found(client, under="Pear")[-1]) == ("Pear > Taylor's Gold", "Taylor's Gold")
    assert client.post("/undo", decision=last)["card"]["row"] == 2
    assert (client.column("label")[2], found(client, under="Pear")) == ("", ["Anjou", "Bosc"])


def test_a_tab_that_is_out_of_date_overwrites_nothing(client):
    first = client.decide(0, "Fuji")["state"]["last"]
    late = client.post("/decisions", row=0, labels=["Bosc"], replaces=None)
    assert late["message"].startswith("Not saved")
    assert late["card"]["chosen"] == ["Fuji"]
    client.decide(1, "Pear")
    assert "Nothing was undone" in client.post("/undo", decision=first)["error"]
    assert client.column("label") == ["Fuji", "Pear", "", ""]


@pytest.mark.parametrize(
    "body",
    [
        {"row": -1},
        {"row": 4},
        {"row": "first"},
        {"labels": []},
        {"labels": ["Quince"]},
        {"labels": [""]},
        {"labels": NAMES},
    ],
)
def test_a_faulty_decision_is_refused(client, body):
    assert client.http.post("/decisions", json={"row": 0, "labels": ["Fuji"]} | body).status_code in (400, 422)
    assert client.get("/state")["last"] is None


def test_the_model_learns_what_was_decided_and_forgets_what_was_undone(text_run, tmp_path):
    before = {file.name: file.read_bytes() for file in text_run.folder.iterdir()}
    with reviewing(text_run, tmp_path) as client:
        client.add("query", "query query", "a query", "mango", "fuji", "query query query")
        for row, label in enumerate([*["Pear > Nashi"] * 3, "Mango", "Apple"]):
            client.decide(row, label)
        assert client.learn()["unlearned"] == 0
        assert client.column("predicted")[5] == "Nashi"
    assert hastcw.load(tmp_path / "learned").tree["Mango"].parent == "Fruit"
    with reviewing(text_run, tmp_path) as client:
        assert client.get("/rows/5")["chosen"] == ["Pear > Nashi"]
        while last := client.get("/state")["last"]:
            client.post("/undo", decision=last)
        assert client.get("/state")["unlearned"] == 5
        client.learn()
        assert "Nashi" not in client.column("predicted")
    assert {file.name: file.read_bytes() for file in text_run.folder.iterdir()} == before


def test_a_learned_model_that_a_kill_left_damaged_is_only_learned_again(text_run, tmp_path):
    with reviewing(text_run, tmp_path) as client:
        client.add(*TEXTS)
        client.decide(2, "Anjou")
        client.learn()
    (tmp_path / "learned/model.safetensors").write_bytes(b"half")
    with reviewing(text_run, tmp_path) as client:
        assert (client.get("/state")["unlearned"], client.learn()["unlearned"]) == (1, 0)


def test_rows_can_be_reviewed_while_others_are_answered_and_a_failure_is_shown(text_run, tmp_path, monkeypatch):
    table, is_held, may_go_on = hastcw.Run.table, Event(), Event()

    def second_piece_fails(run, sheet, **options):
        if sheet.inputs == list(TEXTS[2:]):
            is_held.set()
            may_go_on.wait(60)
            raise HastcwError("The cache is full.")
        return table(run, sheet, **options)

    monkeypatch.setitem(answering._LEAST_PIECE, "texts", 2)
    monkeypatch.setattr(hastcw.Run, "table", second_piece_fails)
    with reviewing(text_run, tmp_path) as client:
        client.post("/texts", texts=TEXTS)
        assert is_held.wait(60)
        state = client.decide(0, "Fuji")["state"]
        assert (state["decided"], state["waiting"], state["pending"], state["work"]) == (1, 1, 2, "answering")
        assert "has not answered every row" in client.http.get("/table.csv").json["error"]
        may_go_on.set()
        with pytest.raises(AssertionError, match=r"could not answer\. The cache is full"):
            client.settled()
        monkeypatch.setattr(hastcw.Run, "table", table)
        assert client.add("anjou")["pending"] == 0


def test_the_checked_sample_gives_the_statement_that_the_downloaded_table_gives(text_run, tmp_path, monkeypatch):
    monkeypatch.setattr(answering, "CHECKS", 6)
    texts = [f"{' '.join(words)} {name}" for name in NAMES for words in permutations(["ripe", "small", "fresh"], 2)]
    with reviewing(text_run, tmp_path / "review") as client:
        client.add(*texts)
        client.decide(client.get("/next", checking="true")["row"], "Parkinsonia")
    with reviewing(text_run, tmp_path / "review") as client:
        assert (client.get("/state")["check"], client.get("/statement")) == ({"size": 6, "done": 1}, "")
        while card := client.get("/next", checking="true"):
            client.decide(card["row"], card["title"].split()[-1])
        statement = client.get("/statement")
        assert "a random sample of 6 of the model's answers, the reviewer corrected 1." in statement
        (tmp_path / "answers.csv").write_bytes(client.http.get("/table.csv").data)
        assert str(hastcw.accuracy(text_run, tmp_path / "answers.csv")) == statement

        client.post("/accept", share=0.999)
        assert "needs about" in client.settled()["cannot_accept"]
        client.post("/accept", share=0.8)
        state, taken = client.settled(), text_run.table(texts, accept=0.8).accepted
        assert (
            state["accepted"]
            == sum(one and not label for one, label in zip(taken, client.column("label"), strict=True))
            > 0
        )
        assert client.get("/rows", show="accepted")["total"] == state["accepted"]


def test_several_labels_none_and_a_wider_one_are_saved_and_do_not_stop_the_learning(
    multi_label_run, measured, tmp_path
):
    with reviewing(multi_label_run, tmp_path) as client:
        client.upload("/tables", "new.csv", measured([["Fuji", "Bosc"], [], ["Anjou"]], seed=1).to_csv(index=False))
        client.settled()
        assert [client.get(f"/rows/{row}")["chosen"] for row in (0, 1)] == [["Fuji", "Bosc"], []]
        for row, labels in enumerate([["Fuji", "Anjou"], [], ["Pear"]]):
            client.decide(row, *labels)
        client.learn()
        assert client.column("label") == ["Anjou|Fuji", "none of these", "Pear"]


def test_a_model_with_no_labels_says_so_and_is_calibrated_by_its_sample(text_run, tmp_path):
    source = text_run.folder.parent
    run = hastcw.train(
        None, source / "tree.json", out=tmp_path / "run", inputs="text", classes="all", backbone=str(source / "encoder")
    )
    with reviewing(run, tmp_path / "review") as client:
        client.add(*(f"{word} {name}" for name in NAMES for word in ("ripe", "small", "fresh")), "query")
        assert "has not been checked on labels" in client.get("/rows/0")["remarks"][0]
        for row in range(13):
            client.decide(row, NAMES[row // 3 % 4])
        for _ in range(2):  # The second model must remember which rows were drawn at random.
            client.learn()
            assert client.review.answerer.answers.run.fitted.calibration


def test_a_network_with_no_evidence_is_reviewed_without_it_and_cannot_learn(inside_run, colour_images, tmp_path):
    photo = colour_images / "test/Weed/Snake Weed/0.png"
    with reviewing(inside_run, tmp_path) as client:
        client.upload("/photos", "weed.png", photo.read_bytes())
        assert "cannot learn here" in client.settled()["cannot_learn"]
        card = client.get("/next")
        assert (card["chosen"], card["evidence"]) == ([inside_run.predict(photo)[0].predicted], [])
        assert "cannot learn here" in client.post("/learn")["error"]


def test_the_workspace_is_never_in_the_run_nor_the_run_in_it(text_run):
    for folder in text_run.folder / "review", text_run.folder, text_run.folder.parent:
        with pytest.raises(HastcwError, match="is inside the"), opened(text_run, folder):
            pass
    assert not (text_run.folder / "review").exists()
