"""The report in a real browser, with the network off."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import hastcw
from tests import tiny
from tests.explain.awkward import FILE, NAMES

PHONE, DESK = 390, 1280
FLAGS = ["background-networking", "component-update", "sync", "quic", "gpu"]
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
# A pixel of the map's topmost lit dot.
LIT = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
    const at = pixels.findIndex((red, i) => i % 4 == 0 && red - pixels[i + 2] > 90) / 4;
    return { x: at % canvas.width, y: Math.floor(at / canvas.width) };
}"""
# The page pauses after each chart. This keeps it in the first pause until `resume` is called.
PAUSE = """const later = setTimeout.bind(window), held = [];
window.setTimeout = (act, delay) => (delay === undefined ? held.push(act) : later(act, delay));
window.resume = () => { window.setTimeout = later; held.forEach(act => act()); };"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH; on Debian, apt-get install chromium")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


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


def _aim_at_a_lit_dot(page, how, miss=0):
    canvas = page.locator("#map canvas").first
    spot = canvas.evaluate(LIT)
    canvas.evaluate("canvas => canvas.scrollIntoView({ block: 'center' })")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    getattr(canvas, how)(position=spot | {"x": spot["x"] + (miss if spot["x"] < 100 else -miss)})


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
    _aim_at_a_lit_dot(desk, "hover")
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
    _aim_at_a_lit_dot(phone, "tap", miss=12)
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
        _aim_at_a_lit_dot(page, "tap")
        with _sample(page) as dialog:
            assert dialog.locator("h3").text_content() == f"Labelled {NAMES[5]}"
        assert page.evaluate("[window.ran, document.scripts.length]") == [None, 4]

        page.locator("#all-concepts summary").click()
        assert b'"\'=1+1"' in _save(page, "[data-table=concepts]")[1].read_bytes()
        assert NAMES[5] in _texts(_save(page, "#plane [data-save=svg]")[1])
        assert FILE in " ".join(_texts(_save(page, "#mistakes [data-save=svg]")[1]))
        assert Image.open(_save(page, "#map [data-save=png]")[1]).width > 1000
