"""The page in a real browser, against servers that the tests start."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from threading import Thread

import pytest
from playwright.sync_api import expect
from waitress import wasyncore

from hastcw.errors import HastcwError
from hastcw.review.review import opened
from hastcw.review.server import listen
from tests.review.client import read_rows

PHONE, DESK = 390, 1280
MARKUP = '<img src="x" onerror="alert(1)"> query'
expect.set_options(timeout=60_000)


@contextmanager
def serving(run, folder):
    with opened(run, folder) as review:
        server, address = listen(review, 0)
        assert server.socket.getsockname()[0] == "127.0.0.1"
        with pytest.raises(HastcwError, match="Give another --port"):
            listen(review, int(server.effective_port))
        (thread := Thread(target=server.run, daemon=True)).start()
        try:
            yield address
        finally:
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
            thread.join()


@contextmanager
def tab(browser, address, width=DESK):
    """Whatever is done in it must cause no error, no sideways scroll, and no request to anywhere else."""
    with browser.new_context(has_touch=width == PHONE, viewport={"width": width, "height": 800}) as context:
        page, faults, requests = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert [fault for fault in faults if "net::ERR_" not in fault] == []
        assert all(url.startswith((address, "blob:")) for url in requests)


def go(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()


def review(page, text):
    """Open the row that has this text, once the model has nothing to do."""
    go(page, "Table")
    page.locator("#table-screen .rows a", has_text=text).click()
    expect(page.locator("#card")).to_be_visible()
    expect(page.locator("#input")).to_contain_text(text)
    expect(page.locator("#progress")).to_be_hidden()


def saved(page, message):
    expect(page.locator("#saved")).to_contain_text(message)


def downloaded(page, *headings):
    go(page, "Finish")
    expect(page.locator("#progress")).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the table").click()
    return [tuple(row[heading] for heading in headings) for row in read_rows(download.value.path().read_bytes())]


def test_texts_are_reviewed_by_keyboard_and_learned(browser, text_run, tmp_path):
    (tmp_path / "survey.csv").write_text(
        "plot,Seen\n007,ripe fuji\n008,wild bosc\n009,small anjou\n010,fresh melrose\n"
    )
    with serving(text_run, tmp_path / "review") as address, tab(browser, address) as page:
        page.get_by_label("Choose a table").set_input_files(tmp_path / "survey.csv")
        page.get_by_role("button", name="Seen").click()
        expect(page.locator("#arrived")).to_contain_text("4 of 4 rows answered")
        page.get_by_label("type texts").fill(f"{MARKUP}\n=1+1")
        page.get_by_role("button", name="Add these texts").click()
        expect(page.locator("#arrived")).to_contain_text("6 of 6 rows answered")

        review(page, "ripe fuji")
        expect(page.locator("#evidence")).to_contain_text("Evidence for Fuji")
        page.keyboard.press("Enter")
        saved(page, "Saved as Fuji: ripe fuji")
        page.keyboard.press("u")
        saved(page, "Undone")
        second = page.locator("#answers .concept b").nth(1).inner_text()
        page.keyboard.press("2")
        saved(page, f"Saved as {second}: ripe fuji")

        review(page, "wild bosc")
        page.keyboard.type("w1")
        saved(page, "Saved as Pear")
        review(page, "small anjou")
        page.keyboard.type("/russet\n")
        saved(page, "Saved as Bosc")
        review(page, "fresh melrose")
        page.keyboard.press("s")
        saved(page, "Skipped")

        review(page, MARKUP)
        page.keyboard.type("n<b Nashi")
        page.get_by_role("button", name="Change").click()
        page.keyboard.type("pear\n")
        expect(page.get_by_label("Its name")).to_be_focused()
        page.keyboard.press("Enter")
        saved(page, f"Saved as <b Nashi: {MARKUP}")
        assert page.locator("img").count() == 0

        page.reload()
        expect(page.locator("#tally")).to_have_text("4 reviewed · 1 to review · 1 skipped")
        page.get_by_role("button", name="Learn from my decisions").click()
        expect(page.locator("#learned")).to_have_text("All learned")
        assert downloaded(page, "plot", "Seen", "label") == [
            ("007", "ripe fuji", second),
            ("008", "wild bosc", "Pear"),
            ("009", "small anjou", "Bosc"),
            ("010", "fresh melrose", ""),
            ("", MARKUP, "Pear > <b Nashi"),
            ("", "'=1+1", ""),
        ]
        page.get_by_role("link", name="Check the sample").click()
        expect(page.locator("#input")).to_contain_text("=1+1")
        expect(page.locator("#card")).to_be_visible()
        page.keyboard.press("Enter")
        page.get_by_role("link", name="See the accuracy").click()
        expect(page.locator("#statement")).to_contain_text("reviewer")


def test_photos_are_reviewed_by_touch_through_a_kill_and_a_second_tab(browser, solved_run, colour_images, tmp_path):
    shutil.copytree(solved_run.folder, tmp_path / "run")
    (folder := tmp_path / "trip").mkdir()
    for name in "Fuji", "Anjou", "Parkinsonia":
        shutil.copy(next(colour_images.glob(f"test/**/{name}/0.png")), folder / f"{name}.png")
    (folder / "torn.png").write_text("no picture")
    (folder / "notes.docx").write_text("no photo")

    command = [sys.executable, "-m", "hastcw", "serve", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            first_address = server.stdout.readline().strip()
            with tab(browser, first_address, PHONE) as page:
                page.get_by_label("Choose a folder").set_input_files(folder)
                expect(page.locator("#arrived")).to_contain_text("3 of 4 rows answered, and 1 cannot be read")
                review(page, "Fuji.png")
                expect(page.get_by_alt_text("The photo trip/Fuji.png")).to_have_js_property("naturalWidth", 18)
                for button in page.locator("#review-screen button:visible").all():
                    assert min(button.bounding_box()[side] for side in ("width", "height")) >= 44
                page.get_by_role("button", name="Search").tap()
                page.get_by_role("button", name="Show the kinds of Weed").tap()
                page.locator("#picker").get_by_role("button", name="Snake Weed").tap()
                saved(page, "Saved as Snake Weed")
                server.kill()
                server.wait()
                page.get_by_role("button", name="Confirm").tap()
                expect(page.get_by_role("alert")).to_contain_text("hastcw has stopped")
                expect(page.locator("#tally")).to_have_text("1 reviewed · 2 to review")
        finally:
            server.kill()

    with serving(solved_run, tmp_path / "run.review") as address, tab(browser, address, PHONE) as page:
        assert address.split("/")[3] != first_address.split("/")[3]
        review(page, "Anjou.png")
        with tab(browser, address) as other:
            review(other, "Anjou.png")
            other.keyboard.press("Enter")
            saved(other, "Saved as Anjou")
        expect(page.locator("#tally")).to_have_text("2 reviewed · 1 to review")
        page.locator("#answers .concept").nth(1).tap()
        saved(page, "Not saved: this row was changed in another tab")
        assert downloaded(page, "path", "label") == [
            ("trip/Anjou.png", "Anjou"),
            ("trip/Fuji.png", "Snake Weed"),
            ("trip/Parkinsonia.png", ""),
            ("trip/torn.png", ""),
        ]


def test_several_labels_are_ticked_and_then_confirmed(browser, multi_label_run, measured, tmp_path):
    measured([["Fuji", "Bosc"]], seed=1).to_csv(tmp_path / "new.csv", index=False)
    with serving(multi_label_run, tmp_path / "review") as address, tab(browser, address) as page:
        page.get_by_label("Choose a table").set_input_files(tmp_path / "new.csv")
        page.get_by_role("link", name="Review the answers").click()
        for name in "Bosc", "Anjou":
            page.locator("#answers .concept", has_text=name).click()
        expect(page.get_by_role("button", pressed=True)).to_have_text([re.compile("Fuji"), re.compile("Anjou")])
        page.keyboard.press("Enter")
        saved(page, "Saved as Anjou + Fuji")
        expect(page.locator("#nothing")).to_contain_text("Nothing is left to review")
