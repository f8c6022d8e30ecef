"""The report in a real browser, with the network off."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from playwright.sync_api import sync_playwright

import hastcw
from tests.explain.awkward import FILE, NAMES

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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH; on Debian, apt-get install chromium")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def report(inside, plain, tmp_path_factory):
    path, threads = tmp_path_factory.mktemp("page") / "report.html", torch.get_num_threads()
    hastcw.report([inside, plain], path)
    assert torch.get_num_threads() == threads, "UMAP changed torch's threads, and so the bits of a seeded run"
    return path


@contextmanager
def opened(browser, path, width=1280):
    """The drawn page. Whatever is done with it must cause no error, no warning and no request."""
    with browser.new_context(offline=True, has_touch=True, viewport={"width": width, "height": 800}) as context:
        page, faults, requests = context.new_page(), [], []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        _settle(page)
        yield page
        assert faults == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def _settle(page):
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)


def _choose(page, menu, name):
    options = [text.strip() for text in page.locator(f"{menu} option").all_text_contents()]
    page.select_option(menu, index=options.index(name))
    _settle(page)


def _picture(page, figure):
    return page.locator(f"{figure} canvas").first.evaluate("canvas => canvas.toDataURL()")


def _point_at_a_dot(page, how="hover"):
    canvas = page.locator("#map canvas").first
    spot = canvas.evaluate("""canvas => {
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
        const at = pixels.findIndex((red, i) => i % 4 == 0 && Math.abs(red - pixels[i + 2]) > 90) / 4;
        return { x: at % canvas.width, y: Math.floor(at / canvas.width) + 3 };
    }""")
    canvas.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    getattr(canvas, how)(position=spot)


@pytest.mark.parametrize("width", [1280, 390])
def test_every_chart_and_photo_is_drawn_within_its_place(browser, report, width):
    with opened(browser, report, width) as page:
        ink = page.locator(".chart").evaluate_all(INK)
        assert len(ink) == 2 * (8 + 6 * 2)
        assert min(ink) > 3
        assert page.evaluate(SPILLS) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert min(page.locator("img:visible").evaluate_all("all => all.map(image => image.naturalWidth)")) > 0


def test_the_controls_change_their_figures(browser, report):
    with opened(browser, report) as page:
        whole = _picture(page, "#map")
        _choose(page, "#map-concept", "Apple")
        assert _picture(page, "#map") != whole
        assert page.locator("#map .status").all_text_contents() == ["", "This run's tree lacks that concept."]
        _point_at_a_dot(page)
        assert page.locator("#tip img").get_attribute("src").startswith("data:image/webp")
        assert page.locator("#tip div").first.text_content() in ("Fuji", "Melrose")
        _choose(page, "#map-concept", "Every concept")
        assert _picture(page, "#map") == whole

        plane = _picture(page, "#plane")
        _choose(page, "#plane-up", "Weed")
        assert _picture(page, "#plane") != plane

        _choose(page, "#gallery-concept", "Pear")
        assert page.locator(".concept:visible h4").all_text_contents() == ["Pear", "Anjou", "Bosc"]
        assert page.locator(".concept:visible img[src]").count() == (3 + 2) * 2 * 5

        page.locator("[data-example='5']").first.click()
        assert page.locator(".example.chosen strong").first.text_content() == "Snake Weed"


def test_names_stay_text_in_the_page_and_in_what_it_saves(browser, awkward, single, tmp_path):
    hastcw.report([awkward, single], tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", 390) as page:
        assert {*NAMES} <= {text.strip() for text in page.locator("#all-concepts th").all_text_contents()}
        assert {*NAMES[1:]} <= {*page.locator("#scores text").all_text_contents()}
        assert any(title.endswith(FILE) for title in page.locator("img").evaluate_all("all => all.map(i => i.title)"))
        assert page.evaluate(SPILLS) == []
        for name in NAMES[0], NAMES[4], NAMES[5]:
            _choose(page, "#plane-across", name)
            _choose(page, "#map-concept", name)
        _point_at_a_dot(page, "tap")
        assert page.locator("#tip:visible div").first.text_content() == NAMES[5]
        assert page.evaluate("[window.ran, document.scripts.length]") == [None, 3]

        page.locator("#all-concepts summary").click()
        saved = {
            "[data-table=concepts]": b'"\'=1+1"',
            "#plane [data-save=svg]": b"__proto__",
            "#map [data-save=png]": b"PNG",
        }
        for button, content in saved.items():
            with page.expect_download() as download:
                page.locator(button).first.click()
            assert content in Path(download.value.path()).read_bytes()
