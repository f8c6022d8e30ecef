"""The report in a real browser, with the network off."""

from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import hastcw
from tests import tiny
from tests.explain.awkward import FILE, NAMES, TEXTS, WRONG_TEXT

PHONE, DESK = 390, 1280
# For each chart, how many marks its SVG has, or how many colours its canvas has.
INK = """frames => frames.map(frame => {
    const canvas = frame.querySelector("canvas");
    if (!canvas) return frame.querySelectorAll(".role-mark > *").length;
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    return new Set(new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size;
})"""
# The labels that leave their chart, and the charts that leave their column.
SPILLS = """() => [...document.querySelectorAll(".chart > *, .chart text")].filter(part => {
    const [inner, outer] = [part, part.closest(".chart")].map(element => element.getBoundingClientRect());
    return inner.width && Math.max(outer.left - inner.left, inner.right - outer.right, inner.bottom - outer.bottom) > 1;
}).map(part => `${part.closest(".chart").dataset.kind}: ${part.textContent.slice(0, 40)}`)"""
# A canvas does not tell where its dots are, so each chart that is drawn from now on leaves its view on its frame.
KEEP_VIEWS = """() => {
    const embed = vegaEmbed;
    window.vegaEmbed = async (frame, ...rest) => (frame.embedded = await embed(frame, ...rest));
}"""
# Each dot's row, whether it is lit, and its middle in the window.
DOTS = """({ embedded: { view }, firstChild: canvas }) => {
    const [box, [left, top], padding] = [canvas.getBoundingClientRect(), view.origin(), view.padding()];
    const dots = view.scenegraph().root.items[0].items.find(mark => mark.marktype == "symbol").items;
    return dots.map(({ datum, x, y }) =>
        [datum.row, datum.front, box.x + padding.left + left + x, box.y + padding.top + top + y]);
}"""
# The page pauses after each chart. This keeps it in the first pause until `resume` is called.
PAUSE = """const later = setTimeout.bind(window), held = [];
window.setTimeout = (act, delay) => (delay === undefined ? held.push(act) : later(act, delay));
window.resume = () => { window.setTimeout = later; held.forEach(act => act()); };"""


@pytest.fixture(scope="module")
def report(head, photos, tmp_path_factory):
    """Of two runs on the same photos, with other losses and classifiers."""
    folder = tmp_path_factory.mktemp("page")
    hastcw.report([head, tiny.train(photos, folder / "paper", method="paper", epochs=2)], folder / "report.html")
    return folder / "report.html"


@contextmanager
def opened(browser, path, width, paused=False):
    """Whatever is done with the page must cause no error, no warning and no request."""
    with browser.new_context(
        offline=True, has_touch=width == PHONE, viewport={"width": width, "height": 800}
    ) as context:
        page, faults, requests = context.new_page(), [], []
        page.set_default_timeout(120_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        if paused:
            page.add_init_script(PAUSE)
        page.goto(path.as_uri())
        page.wait_for_selector(".chart > *" if paused else "body[aria-busy=false]")
        page.evaluate(KEEP_VIEWS)
        yield page
        assert faults == []
        assert {url for url in requests if not url.startswith(("data:", "blob:"))} <= {path.as_uri()}


@pytest.fixture(scope="module")
def desk(browser, report):
    with opened(browser, report, DESK) as page:
        yield page


@pytest.fixture(scope="module")
def phone(browser, report):
    with opened(browser, report, PHONE) as page:
        yield page


def _settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def _choose(page, menu, name):
    options = [text.strip() for text in page.locator(f"{menu} option").all_text_contents()]
    page.select_option(menu, index=options.index(name))
    _settle(page)


def _picture(page, figure):
    return page.locator(f"{figure} canvas").first.evaluate("canvas => canvas.toDataURL()")


def _map_dots(page):
    """The rows of the first run's dots, which of them are lit, and their places once the map is in view."""
    frame = page.locator("#map .chart").first
    frame.evaluate("frame => frame.scrollIntoView({ block: 'center' })")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    rows, lit, *places = map(np.array, zip(*frame.evaluate(DOTS), strict=True))
    return rows, lit, np.column_stack(places)


def _aim_at_a_lit_dot(page, act, miss=0):
    """It misses by so many pixels, to a side where no other dot is nearer."""
    _, lit, places = _map_dots(page)
    spots = (places[lit, None] + miss * np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])).reshape(-1, 2)
    inside = ((spots >= places.min(0)) & (spots <= places.max(0))).all(1)
    act(*spots[inside & lit[cdist(spots, places).argmin(1)]][0].tolist())


@contextmanager
def _sample(page):
    page.wait_for_selector("dialog .chart svg")
    try:
        yield page.locator("dialog")
    finally:
        page.get_by_role("button", name="Close").click()


def _save(page, button):
    with page.expect_download() as download:
        page.locator(button).first.click()
    return download.value.suggested_filename, Path(download.value.path())


def _texts(svg):
    return [text for element in ElementTree.parse(svg).iter() if (text := element.text)]


@pytest.mark.parametrize("screen", ["desk", "phone"])
def test_every_chart_and_photo_is_drawn_within_its_place(request, screen):
    page = request.getfixturevalue(screen)
    ink = page.locator("section .chart").evaluate_all(INK)
    assert len(ink) == 2 * (8 + 6 * 2)
    assert min(ink) > 3
    assert page.evaluate(SPILLS) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert min(page.locator("img:visible").evaluate_all("all => all.map(image => image.naturalWidth)")) > 0


def test_the_controls_change_their_figures(desk):
    whole = _picture(desk, "#map")
    _choose(desk, "#map-concept", "Apple")
    assert _picture(desk, "#map") != whole
    _aim_at_a_lit_dot(desk, desk.mouse.move)
    assert desk.locator("#tip img").get_attribute("src").startswith("data:image/webp")
    assert desk.locator("#tip strong").text_content() in ("Fuji", "Melrose")
    _choose(desk, "#map-concept", "Every concept")
    assert _picture(desk, "#map") == whole

    plane = _picture(desk, "#plane")
    _choose(desk, "#plane-up", "Weed")
    assert _picture(desk, "#plane") != plane

    _choose(desk, "#gallery-concept", "Pear")
    assert desk.locator(".concept:visible h4").all_text_contents() == ["Pear", "Anjou", "Bosc"]
    assert desk.locator(".concept:visible img").count() == 3 * 2 * 5
    _choose(desk, "#gallery-concept", "Every concept")
    desk.click("#gallery-more")
    assert desk.locator(".concept:visible").count() == 10

    desk.locator("[data-example='5']").first.click()
    assert desk.locator(".example.chosen strong").first.text_content() == "Snake Weed"

    desk.click("#lookup-more")
    assert desk.locator("#lookup .count").all_text_contents() == ["30 of 30."] * 2
    desk.click("[data-order=suspects]")
    assert desk.locator("#lookup .tile").first.get_attribute("title").endswith("weed.png")


def test_any_test_photo_shows_its_evidence_against_the_runner_up_in_each_run(desk, head, photos):
    (said,) = head.predict(photos / "test/Fruit/Pear/Anjou/3.png", evidence=True)
    _choose(desk, "#lookup-order", "All")
    desk.fill("#lookup-words", "anjou/3.PNG")
    desk.locator("#lookup .tile").first.click()
    with _sample(desk) as dialog:
        assert dialog.locator(".run").all_text_contents() == ["head", "paper"]
        assert f"Runner-up: {said.contrast.runner_up}." in dialog.locator(".said").first.text_content()
        texts = dialog.locator(".chart").first.locator("text").all_text_contents()
        names, values = texts[: len(texts) // 2], [float(text.replace("−", "-")) for text in texts[len(texts) // 2 :]]
        expected = {reason.name: reason.evidence for reason in said.contrast.own}
        expected |= {f"not {reason.name}": -reason.evidence for reason in said.contrast.other}
        assert dict(zip(names, values, strict=True)) == pytest.approx(expected, abs=0.01)
        assert "test/Fruit/Pear/Anjou/3.png" in _texts(_save(desk, "dialog [data-save=svg]")[1])
    desk.fill("#lookup-words", "")


def test_pointing_straight_at_a_grey_dot_shows_its_own_photo_and_not_a_lit_neighbours(desk, head):
    _choose(desk, "#map-concept", "Fuji")
    rows, lit, places = _map_dots(desk)
    beside_lit = ~lit & (cdist(places, places[lit]).min(1) < 20)
    assert beside_lit.any()
    for row, place in zip(rows[beside_lit], places[beside_lit].tolist(), strict=True):
        desk.mouse.move(*place)
        shown = [desk.locator(f"#tip {part}").text_content() for part in ("strong", "small")]
        assert shown == [head.latents.labels[row], Path(head.latents.paths[row]).name]
    _choose(desk, "#map-concept", "Every concept")


def _path_in(dialog):
    steps = dialog.locator(".path").first.locator("li")
    return steps.evaluate_all(
        "all => all.map(li => ['bdi', 'em', 'data'].map(tag => li.querySelector(tag).textContent))"
    )


def test_any_photos_dialog_shows_the_paths_to_its_answer_and_to_its_label(desk, head, photos):
    (said,) = head.predict(photos / "test/Fruit/Apple/Fuji/weed.png")
    desk.locator("#mistakes .tile").first.click()
    with _sample(desk) as dialog:
        path = _path_in(dialog)
    marks = [["Fruit", ""], ["Apple", ""], ["Fuji", "label"], ["Weed", ""], ["Snake Weed", "answer"]]
    assert [step[:2] for step in path] == marks
    assert [float(step[2]) for step in path[3:]] == pytest.approx([step.probability for step in said.path], abs=0.006)


def test_on_a_phone_the_dialog_opens_on_the_chosen_run_and_close_covers_nothing(phone):
    phone.set_viewport_size({"width": PHONE, "height": 500})
    for number, name in ("1", "paper"), ("0", "head"):
        phone.locator(f"[data-switch='{number}']").tap()
        phone.locator("#mistakes .tile:visible").first.tap()
        with _sample(phone) as dialog:
            assert dialog.locator(".run").first.text_content() == name
            close, header = (dialog.locator(part).bounding_box() for part in ("form button", "header"))
            assert header["y"] >= close["y"] + close["height"], "it starts at its top, whatever was read before"
            dialog.locator("p.note").last.scroll_into_view_if_needed()
            assert dialog.locator("form button").bounding_box() == close
            beneath = "({x, y, height}) => document.elementsFromPoint(x + 5, y + height / 2).map(one => one.tagName)"
            assert phone.evaluate(beneath, close)[:3] == ["BUTTON", "FORM", "DIALOG"]
    phone.set_viewport_size({"width": PHONE, "height": 800})


def test_texts_show_as_themselves_wherever_photos_do(browser, text_run, tmp_path):
    hastcw.report(text_run, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", PHONE) as page:
        for place in "findings", "top-photos", "suspects", "mistakes", "strangers", "lookup", "one-photo":
            shown = page.locator(f"#{place} .row").all_text_contents()
            assert shown
            assert {*shown} <= {*TEXTS}
        cards = page.locator("#lookup .tile")
        assert [TEXTS[text] for text in cards.locator(".row").all_text_contents()] == cards.locator(
            "strong"
        ).all_text_contents()
        page.fill("#lookup-words", "onerror")
        cards.tap()
        with _sample(page) as dialog:
            assert dialog.locator("q").text_content() == WRONG_TEXT
        assert "onerror" in "".join(_texts(_save(page, "#lookup [data-save=svg]")[1]))
        assert WRONG_TEXT in _save(page, "[data-table=mistakes]")[1].read_text(encoding="utf-8-sig")
        _choose(page, "#map-concept", "Mango")
        _aim_at_a_lit_dot(page, page.mouse.move)
        assert page.locator("#tip .row").text_content() in TEXTS
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, PHONE]


def test_the_maps_legend_describes_the_colours_that_it_shows(desk):
    legends = {}
    for name in "Apple", "Every concept":
        _choose(desk, "#map-concept", name)
        legends[name] = {*_texts(_save(desk, "#map [data-save=svg]")[1])} & {"Apple", "All others", "Fuji", "Bosc"}
    assert legends == {"Apple": {"Apple", "All others"}, "Every concept": {"Fuji", "Bosc"}}


def test_a_loss_has_one_colour_in_all_runs(desk):
    head, paper = (
        dict(
            zip(
                chart.locator(".role-legend-label text").all_text_contents(),
                chart.locator(".role-legend-symbol path").evaluate_all("all => all.map(p => getComputedStyle(p).fill)"),
                strict=True,
            )
        )
        for chart in desk.locator("#curves .chart").all()
    )
    assert head["semantic loss"] == paper["semantic loss"] != paper["class loss"]


@pytest.mark.parametrize(
    ("place", "kind", "photos_in_it"),
    [
        (".example.chosen", "activations", 0),
        (".example.chosen", "contributions", 0),
        ("#top-photos", "top-photos", 30),
        ("#findings", "findings", 2),
        ("#mistakes", "mistakes", 2),
        ("#suspects", "suspects", 2),
        ("#strangers", "strangers", 2),
    ],
)
def test_trees_bars_and_galleries_save_under_their_runs_name(desk, place, kind, photos_in_it):
    name, svg = _save(desk, f"{place} .save[data-kind={kind}] [data-save=svg]")
    assert name == f"head-{kind}.svg"
    assert any(text.startswith("head: ") for text in _texts(svg))
    assert svg.read_text(encoding="utf-8").count("data:image/jpeg") >= photos_in_it


def test_a_saved_gallery_shows_its_photos(desk):
    picture = Image.open(_save(desk, "#mistakes [data-save=png]")[1]).convert("RGB")
    red, _, blue = picture.getpixel((picture.width // 4, picture.height // 2))
    assert blue > 150 > red, "the worst mistake is a blue weed"


def test_save_and_links_work_before_the_charts_are_drawn(browser, report):
    with opened(browser, report, DESK, paused=True) as page:
        assert page.locator("#scores .chart > *").count() == 0
        name, svg = _save(page, "#scores [data-run='1'] [data-save=svg]")
        assert (name, "paper: Each concept's scores" in _texts(svg)) == ("paper-scores.svg", True)
        page.add_style_tag(content="* { overflow-anchor: none }")  # as in Safari
        page.click("nav [href='#where']")
        page.evaluate("resume()")
        _settle(page)
        assert 45 <= page.locator("#where h2").bounding_box()["y"] <= 80


@pytest.mark.parametrize("screen", ["desk", "phone"])
def test_each_link_lands_just_below_the_bar(request, screen):
    page = request.getfixturevalue(screen)
    for link in page.locator("a:visible").all():
        link.click()
        bar, target = (page.locator(part).bounding_box() for part in ("nav", link.get_attribute("href")))
        assert 0 <= target["y"] - bar["height"] <= 20, link.text_content()


def test_a_small_map_claims_no_umap(desk):
    text = desk.locator("main").text_content()
    assert "principal components" in text
    assert "UMAP" not in text


def test_on_a_phone_the_runs_stand_together_in_the_verdict_and_take_turns_elsewhere(phone):
    first, second = (cell.bounding_box() for cell in phone.locator(".gaps td").all()[:2])
    assert first["y"] == second["y"]
    assert second["x"] + second["width"] <= PHONE

    shown = phone.locator("#distances [data-run]:visible")
    shown.scroll_into_view_if_needed()
    place = shown.locator("canvas").bounding_box()["y"]
    for number, name in ("1", "paper"), ("0", "head"):
        button = phone.locator(f"[data-switch='{number}']").bounding_box()
        phone.touchscreen.tap(button["x"] + 20, button["y"] + 20)  # a locator would scroll to it first
        phone.wait_for_selector(f"[data-switch='{number}'][aria-pressed=true]")
        assert (shown.locator(".run").text_content(), shown.locator("canvas").bounding_box()["y"]) == (name, place)


def test_on_a_phone_the_concept_table_fits_and_keeps_its_headings_in_view(phone):
    phone.locator("#all-concepts summary").tap()
    table = phone.locator(".concepts").first
    cells = table.locator("td, th").evaluate_all(
        "all => all.map(c => [c.getBoundingClientRect().right, c.scrollWidth - c.clientWidth])"
    )
    assert all(right <= PHONE and hidden == 0 for right, hidden in cells)
    table.locator("tr").nth(6).evaluate("row => row.scrollIntoView()")
    assert table.locator("thead").bounding_box()["y"] == phone.locator("nav").bounding_box()["height"]


def test_a_tap_near_a_lit_dot_or_on_a_photo_names_its_file(phone):
    _choose(phone, "#map-concept", "Melrose")
    _aim_at_a_lit_dot(phone, phone.touchscreen.tap, miss=12)
    with _sample(phone) as dialog:
        assert dialog.locator("header small").text_content().startswith("test/Fruit/Apple/Melrose/")
    phone.locator("#mistakes .tile").first.tap()
    with _sample(phone) as dialog:
        assert dialog.locator("header small:visible").text_content() == "test/Fruit/Apple/Fuji/weed.png"
    phone.locator("#scores .role-mark text", has_text="Snake Weed").first.tap()
    assert phone.locator("#tip:visible").text_content() == "Snake Weed"


def test_on_a_phone_every_control_is_as_large_as_a_finger(phone):
    controls = phone.locator(":is(button, select, summary, label, nav a, h2 a):visible")
    sizes = controls.evaluate_all("all => all.map(one => [one.outerHTML, one.offsetWidth, one.offsetHeight])")
    assert len(sizes) > 100
    assert [control for control, *sides in sizes if min(sides) < 44] == []


def test_names_stay_text_and_code_is_code_in_the_page_and_in_what_it_saves(browser, awkward, single, tmp_path):
    hastcw.report([awkward, single], tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", PHONE) as page:
        names = page.locator("#all-concepts tbody th").evaluate_all("all => all.map(cell => cell.firstChild.data)")
        assert {*NAMES} <= {*names}
        drawn = page.locator("#scores text").all_text_contents()
        # Where a long name is cut short depends on the font.
        assert {name[:8] for name in NAMES} <= {text[:8] for text in drawn}
        assert page.evaluate(SPILLS) == []
        assert "`" not in page.locator("main").text_content()
        assert "hastcw audit" in page.locator("#suspects code").all_text_contents()
        for name in NAMES[0], NAMES[4], NAMES[5]:
            _choose(page, "#plane-across", name)
            _choose(page, "#map-concept", name)
        assert page.locator("#map .status").all_text_contents() == ["", "This run's tree lacks that concept."]
        _aim_at_a_lit_dot(page, page.touchscreen.tap)
        with _sample(page) as dialog:
            assert dialog.locator("h3").text_content() == f"Labelled {NAMES[5]}"
        assert page.evaluate("[window.ran, document.scripts.length]") == [None, 4]

        page.locator("#all-concepts summary").click()
        assert b'"\'=1+1"' in _save(page, "[data-table=concepts]")[1].read_bytes()
        assert NAMES[5] in _texts(_save(page, "#plane [data-save=svg]")[1])
        assert FILE in " ".join(_texts(_save(page, "#mistakes [data-save=svg]")[1]))
        assert Image.open(_save(page, "#map [data-save=png]")[1]).width > 1000
