"""How soon the review page answers a key: from the key to the next row, painted, with the decision on disk.

    python -m evaluation.review_speed RUN TABLE [ROWS]

TABLE has a column `text`, which is repeated up to ROWS rows, 50,000 by default. It needs chromium.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

KEYS = 100
TIMER = """() => addEventListener("keydown", key => {
    window.answered = new Promise(resolve => {
        const painted = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - key.timeStamp)));
        new MutationObserver((_, observer) => (observer.disconnect(), painted()))
            .observe(document.querySelector("#input"), { childList: true });
    });
}, true)"""


def press_keys(page: Page, phase: str) -> None:
    """While the model works they are spread out, so that they meet every part of its work."""
    times, is_working = [], page.locator("#progress").is_visible()
    while page.locator("#progress").is_visible() if is_working else len(times) < KEYS:
        decisions = page.locator("#tally").inner_text()
        page.keyboard.press("Enter")
        milliseconds = page.evaluate("answered")
        if page.locator("#tally").inner_text() != decisions:
            times.append(milliseconds)
        page.wait_for_timeout(500 if is_working else 50)
    median, high = np.percentile(times, [50, 95])
    print(f"| {phase} | {len(times)} | {median:.0f} | {high:.0f} | {max(times):.0f} |", flush=True)


def measure(address: str, table: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        page.set_default_timeout(0)
        page.goto(address)
        page.evaluate(TIMER)
        started = time.perf_counter()
        page.get_by_label("Choose a table").set_input_files(table)
        page.get_by_role("link", name="Review the answers").click()
        page.wait_for_selector("#card")
        first = time.perf_counter() - started
        print("| the model is | keys | median, ms | 95th percentile | slowest |\n| --- | --- | --- | --- | --- |")
        press_keys(page, "answering")
        last = time.perf_counter() - started
        press_keys(page, "idle")
        page.get_by_role("button", name="Learn from my decisions").click()
        page.wait_for_selector("#progress")
        press_keys(page, "learning")
        print(f"The first row could be reviewed after {first:.1f} s, and all were answered after {last:.0f} s.")


def main(run: str, source: str, rows: str = "50000") -> None:
    with TemporaryDirectory() as folder:
        texts = np.resize(pd.read_csv(source, dtype=str)["text"].to_numpy(), int(rows))
        pd.DataFrame({"id": range(len(texts)), "text": texts}).to_csv(table := Path(folder, "rows.csv"), index=False)
        command = [sys.executable, "-m", "hastcw", "serve", run, "--workspace", f"{folder}/review"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                measure(server.stdout.readline().strip(), table)
            finally:
                server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
