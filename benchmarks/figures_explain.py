"""The picture of `explain` in the docs: a screenshot of a real page. It needs Playwright, and Chromium on the PATH."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import mullover

ROOT = Path(__file__).parent.parent
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-first-run"]


def draw(docs: Path) -> None:
    """The example's hard Sudoku, two guesses deep, at a step that drops many candidates."""
    if not (chromium := shutil.which("chromium")):
        raise SystemExit("the picture of `explain` is a screenshot, and there is no chromium on the PATH")
    explanation = mullover.explain("sudoku", ROOT / "examples" / "sudoku.txt", index=4, trace=True)
    depth, drops = 0, {}
    for event in explanation.result.trace:
        depth += (event.move == "guess") - (event.move == "retract")
        if event.move == "drop":
            drops[event.step] = min(depth, 2), drops.get(event.step, (0, 0))[1] + 1
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1180, "height": 820}, device_scale_factor=2)
        page.set_content(explanation.html)
        page.wait_for_selector("html[data-ready]")
        page.fill("#scrub", str(max(drops, key=drops.get)))
        page.locator("#scrub").blur()
        stage = page.locator("#stage").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1180, "height": stage["y"] + stage["height"] + 13}
        shot = page.screenshot(clip=clip, full_page=True)
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(128).save(docs / "explain.png", optimize=True)


if __name__ == "__main__":
    draw(ROOT / "docs")
