"""Measures the web example in headless Chromium: how soon its hunters learn, and what they cost.

Usage: python benchmarks/web_example.py [SCREENSHOT.png]
"""

import gzip
import runpy
import shutil
import statistics
import sys
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/web"
SEEDS, SPANS, SECONDS = range(1, 6), 4, 30
SEEDED = "{ let x = %d; Math.random = () => (x = (x * 48271) %% 2147483647) / 2147483647 }"
PLAY = """async ([spans, seconds]) => {
  const { game, rounds, step } = await import("./main.js");
  document.getElementById("watch").click();
  const ended = Array.from({ length: spans }, () => {
    const before = rounds.length;
    for (let i = 0; i < 60 * seconds; i++) step(2);
    return rounds.slice(before);
  });
  while (game.steps < 150) step(2);
  await new Promise(requestAnimationFrame);
  window.requestAnimationFrame = () => {};
  return ended;
}"""


def play(browser, address, seed, screenshot=None):
    """The rounds that end in each span of the scripted player's game, in a new profile."""
    with browser.new_context(viewport={"width": 1080, "height": 640}) as context:
        page = context.new_page()
        page.add_init_script(SEEDED % (seed * 123_456_789))
        page.goto(address)
        page.wait_for_selector("#play:enabled")
        spans = page.evaluate(PLAY, [SPANS, SECONDS])
        if screenshot:
            page.screenshot(path=screenshot)
        return spans


def main(screenshot=None):
    example = runpy.run_path(str(EXAMPLE / "serve.py"))
    example["build"]()
    for suffix in "wasm", "js":
        files = [path.read_bytes() for path in (EXAMPLE / "build").rglob(f"*.{suffix}")]
        packed = sum(len(gzip.compress(each)) for each in files)
        print(f".{suffix}: {sum(map(len, files)):,} bytes, {packed:,} with gzip")
    web = example["server"]("127.0.0.1", 0)
    threading.Thread(target=web.serve_forever, daemon=True).start()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        for learner in "ppo", "dqn":
            address = f"http://127.0.0.1:{web.server_port}/?learner={learner}"
            runs = [
                play(browser, address, seed, (learner, seed) == ("dqn", 1) and screenshot)
                for seed in SEEDS
            ]
            for index, span in enumerate(zip(*runs, strict=True)):
                aims = [statistics.fmean(each["aim"] for each in rounds) for rounds in span]
                lost = [not each["won"] for rounds in span for each in rounds]
                print(
                    f"{learner} to {SECONDS * (index + 1)} s: aim {statistics.fmean(aims):.2f} "
                    f"({min(aims):.2f} to {max(aims):.2f}), hunters win {sum(lost)} of {len(lost)}"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
