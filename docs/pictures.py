"""Records the manual's pictures from Playsmith itself. Usage: pictures.py [readme] [tutorial]

`tutorial` follows that page with the `playsmith` and `python` on the PATH, and prints the outputs
that the page quotes. Its screenshot needs Chromium.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright

from playsmith.games import canvas
from playsmith.games.duel import DuelGame

DOCS = Path(__file__).resolve().parent
IMAGES = DOCS / "images"
FIGHTS = 60


def readme():
    """The example's boss against a scripted turtle: its first fight beside its latest win."""
    game, bundle = DuelGame(seed=0, style="turtle"), DOCS.parent / "examples/bundles/boss.playsmith"
    game.learn("Boss", bundle, budget_ms=None, runtime="native")
    films, wins = defaultdict(list), []
    while len(wins) < FIGHTS:
        game.step()
        if not 0 < len(wins) < FIGHTS - 5:
            films[len(wins)].append(Image.fromarray(game.render()))
        if game.duel.fight.over:
            wins.append(game.duel.fight.lead > 0)
    print("The boss's wins and losses:", "".join("W" if won else "." for won in wins))
    shown = {index: films[index] for index in (0, max(x for x in films if wins[x]))}
    frames = [side_by_side(shown, at, wins) for at in range(max(map(len, shown.values())))]
    save_gif("adapting.gif", frames, [125] * (len(frames) - 1) + [2500])


def side_by_side(films, at, wins):
    width, height = films[0][0].size
    frame = Image.new("RGB", (2 * width, height + 100), canvas.BACKGROUND)
    pen = ImageDraw.Draw(frame)
    large, small = ImageFont.load_default(18), ImageFont.load_default(14)
    for left, (index, film) in zip((0, width), films.items(), strict=True):
        frame.paste(film[min(at, len(film) - 1)], (left, 36))
        title = f"Fight {index + 1}: {'adapted to this player' if index else 'as shipped'}"
        pen.text((left + width / 2, 20), title, canvas.WHITE, large, "mm")
        pen.text((left + 15, 52), "Boss", canvas.RED, small, "lm")
        pen.text((left + width - 15, 52), "Scripted player", canvas.BLUE, small, "rm")
        if at >= len(film) - 1:
            result = "The boss wins" if wins[index] else "The boss loses"
            pen.text((left + width / 2, 126), result, canvas.GOLD, large, "mm")
    pen.text((15, height + 40), f"All {FIGHTS} fights. Red is a win for the boss", "white", small)
    step = (2 * width - 27) / FIGHTS
    for index, won in enumerate(wins):
        box = 15 + step * index, height + 62, 12 + step * (index + 1), height + 86
        edge = canvas.WHITE if index in films else None
        pen.rectangle(box, canvas.RED if won else canvas.LINE, edge, 2)
    return frame


def save_gif(name, frames, duration):
    """With one palette for all frames, only what changes between them is stored."""
    width, height = frames[0].size
    strip = Image.new("RGB", (width, height * len(frames)))
    for index, frame in enumerate(frames):
        strip.paste(frame, (0, height * index))
    palette = strip.quantize(48, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(IMAGES / name, save_all=True, append_images=rest, duration=duration, loop=0)


def tutorial():
    text, started = (DOCS / "tutorial.md").read_text("utf-8"), time.monotonic()
    installed = text[text.index("\n## 2.") :]
    for language, code in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```$", installed):
        if language == "python":
            Path(code.split()[1]).write_text(code)
        for line in code.splitlines() if language == "sh" else ():
            print(f"[{time.monotonic() - started:.0f} s] $ {line}", flush=True)
            subprocess.run(line, shell=True, check=True)
    used = os.times().children_user + os.times().children_system
    print(f"It took {time.monotonic() - started:.0f} s, and {used:.0f} s of processor time.")
    for clip in Path().glob("*.gif"):
        shutil.copy(clip, IMAGES / f"tutorial-{clip.name}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.goto(Path("results/keeper/report.html").resolve().as_uri())
        shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    shot.quantize(128, dither=Image.Dither.NONE).save(IMAGES / "tutorial-report.png", optimize=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["readme", "tutorial"]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            {"readme": readme, "tutorial": tutorial}[part]()
