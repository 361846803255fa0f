"""`explain`: the run that it records, the files that it writes, and its page in a real browser."""

import base64
import json
import re
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY
from playwright.sync_api import expect, sync_playwright

import mullover
from mullover import MulloverError
from mullover.models.latent.rolls import Latent, Roll
from mullover.search.base import Proposal
from mullover.tasks import TASKS, get_task
from mullover.walkthrough import film, networks, reel
from mullover.walkthrough.film import CHOSEN, DROPPED, Mark
from mullover.walkthrough.pictures import picture_of

EXAMPLES = Path(__file__).parent.parent / "examples"
COLOURING = f"{EXAMPLES / 'colouring.py'}:Colouring"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-first-run"]
HARD = "832......1...4523.........9..5.3.8..4.7.....6....2..5.....74....8..........5.3.6."
MIDDLING = "7.8.......6..3179......6..22.3.68......9.4..8....12.......5.1.........8.69....3.."
SMALL = {"model": "trm-small", "precision": "fp32"}
NEVER = "model:threshold=1e9"
MARKUP = '</script><img src="x" onerror="alert(1)">{{7*7}}'


def unpacked(explanation):
    """The page's data, and its cells [frames, V, values + 1]."""
    packed = re.search(r'id="data"[^>]*>([^<]*)<', explanation.html)[1]
    line, cells = zlib.decompress(base64.b64decode(packed)).split(b"\n", 1)
    data = json.loads(line)
    (variables, values), stored = data["shape"], np.arange(len(data["stored"])) + data["stored"]
    cells = np.frombuffer(cells, np.uint8).reshape(variables, values + 1, -1).transpose(2, 0, 1)
    return data, cells[np.argsort(stored)]


def shown(cells):
    return (cells[..., :-1] & CHOSEN).argmax(-1)


@dataclass(frozen=True)
class Bare(mullover.Search):
    """A user's search that makes its own roll."""

    drives = Latent

    def default_budget(self, reasoner):
        return 12

    def explore(self, attempt, encoding, reasoner):
        roll = Roll(1, encoding.tokens(attempt.puzzle), attempt.key)
        while True:
            yield roll
            attempt.best = Proposal(roll.tokens.decode(roll.logits), roll.confidence)
            yield attempt.best


SEARCHES = "triage", "plain", "depth", "ptrm", "rollouts", "resample", "hps", "ics", "settle-fork", "ics:paper:first=4"


@pytest.mark.parametrize(
    ("puzzle", "options"),
    [
        (HARD, {}),
        (HARD, {"budget": 30}),
        (HARD, {"flops": 1e7}),
        (HARD, {"judge": NEVER, "budget": 400, "trace": True}),
        (HARD, {"judge": "verifier", "budget": 200}),
        (HARD, {"fused": False, "model": ["sudoku", "sudoku"], "budget": 30}),
        (HARD, {"model": ["sudoku", "sudoku"], "seed": 3, "budget": 500}),
        *((MIDDLING, SMALL | {"search": search, "budget": 40, "seed": 1}) for search in SEARCHES),
        (MIDDLING, SMALL | {"search": Bare()}),
        (MIDDLING, SMALL | {"search": f"{EXAMPLES / 'keep_the_sure.py'}:KeepTheSure", "budget": 20}),
        (MIDDLING, SMALL | {"judge": "agreement", "budget": 120}),
        (MIDDLING, SMALL | {"judge": "verifier", "budget": 60}),
        (MIDDLING, SMALL | {"model": ["trm-small", "trm-small"], "flops": 5e8}),
    ],
    ids=lambda given: (
        ",".join(f"{name}={str(v)[-24:]}" for name, v in given.items()) if isinstance(given, dict) else ""
    ),
)
def test_it_is_the_run_that_solve_makes(puzzle, options):
    [solved], explanation = mullover.solve("sudoku", puzzle, **options), mullover.explain("sudoku", puzzle, **options)
    assert (explanation.result.to_json(), explanation.result.trace) == (solved.to_json(), solved.trace)
    data, cells = unpacked(explanation)
    frames, nodes = data["frames"], data["nodes"]
    assert frames["step"] == [*range(solved.steps + 1), solved.steps]
    assert frames["flops"][-2] == sum(nodes["flops"]) == solved.flops
    assert (shown(cells[-1]) == solved.values).all()
    assert nodes["fate"].count("accepted") == frames["verdict"].count(True) == (solved.status == "solved")
    if solved.status == "solved":
        assert any(
            (shown(cells[n]) == solved.values).all() for n in np.flatnonzero(np.equal(frames["node"], data["source"]))
        )


def test_a_narrowers_frames_follow_its_trace():
    trace = mullover.solve("sudoku", HARD, trace=True)[0].trace
    data, cells = unpacked(mullover.explain("sudoku", HARD))
    drops = [[event.step, event.variable, event.value] for event in trace if event.move == "drop"]
    assert np.argwhere(cells[..., :-1] & DROPPED).tolist() == drops
    pins, labels = [], ["tree 1"]
    for step in range(1, len(cells) - 1):
        assert np.flatnonzero(cells[step, :, -1] & Mark.PINNED).tolist() == sorted(pins)
        for _, move, cell, value in (event for event in trace if event.step == step and event.move != "drop"):
            pins = [*pins, cell] if move == "guess" else pins[:-1]
            labels.append(f"r{cell // 9 + 1}c{cell % 9 + 1} {'=' if move == 'guess' else '≠'} {value + 1}")
    assert data["nodes"]["label"] == labels and "dead end" in data["nodes"]["fate"]


def test_restated_runs_are_turned_back():
    data, cells = unpacked(mullover.explain("sudoku", HARD, budget=40, judge=NEVER, **SMALL))
    givens = [cell for cell, mark in enumerate(HARD) if mark != "."]
    assert "view 1" in data["nodes"]["label"] and (shown(cells)[:, givens] == shown(cells[0])[givens]).all()


@pytest.mark.parametrize("name", ["sudoku", "maze", "lightup", "nurikabe", "tapa", "heyawake", "3-colouring"])
def test_only_wrong_boards_are_marked_as_breaking_a_rule(name):
    task, rng = get_task(name, size=6), np.random.default_rng(0)
    puzzle, answer = task.generate(rng)
    find, live = picture_of(task, puzzle).find_clashes, task.encoding.candidates(puzzle)
    right = answer[:, None] == np.arange(live.shape[1])
    assert not find(right).any() and not find(right | (live & (rng.random(live.shape) < 0.3))).any()
    highest = live & (live[:, ::-1].cumsum(1)[:, ::-1] == 1)
    assert find(highest).any()


def test_a_graphs_nodes_do_not_cover_each_other():
    chain = np.column_stack([np.arange(39), np.arange(1, 40)])
    points, spacing = networks.lay_out(86, np.vstack([chain, chain + 40, [[80, 81], [82, 82]]]))
    gaps = np.hypot(*(points[:, None] - points).T) + np.eye(86)
    assert points.min() == 0 and points.max() == 1 and gaps.min() > 0.8 * spacing > 0.02


def test_a_long_search_is_thinned_and_says_so(monkeypatch):
    options = {"judge": NEVER, "budget": 600}
    whole, every = unpacked(mullover.explain("sudoku", HARD, **options))
    for module, limit, value in ((film, "MOST_FRAMES", 200), (reel, "MOST_CHARACTERS", 30_000)):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, value)
            explanation = mullover.explain("sudoku", HARD, **options)
        data, cells = unpacked(explanation)
        steps = data["frames"]["step"][:-1]
        assert 20 < explanation.steps_shown == len(steps) - 1 < 400 and np.diff(steps).max() < 30 and steps[-1] == 600
        assert f"shows {explanation.steps_shown} of the 600 steps" in explanation.html
        assert (cells[:-1] == every[steps]).all()
        labels = [[d["nodes"]["label"][n] for n in d["frames"]["node"]] for d in (data, whole)]
        assert labels[0][1:-1] == [labels[1][step] for step in steps[1:]]


def test_the_command_and_its_exit_statuses(cli, tmp_path):
    page, source = tmp_path / "page.html", EXAMPLES / "sudoku.txt"
    done = cli("explain", "sudoku", source, "--index", 4, "--out", page)
    assert done.returncode == 0 and "Puzzle 5: solved" in done.stdout and HARD in page.read_text("utf-8")
    assert cli("explain", "sudoku", HARD, "--budget", 3, "--out", page).returncode == 1
    done = cli("explain", "sudoku", source, "--index", 5, "--out", page)
    assert done.returncode == 2 and "the last is 4" in done.stderr and "✕ Unsolved" in page.read_text("utf-8")


def test_it_overwrites_nothing_but_a_page(tmp_path):
    source, other, link = tmp_path / "puzzles.txt", tmp_path / "index.html", tmp_path / "link.html"
    source.write_text(HARD)
    other.write_text("<!doctype html><p>mine")
    link.symlink_to(source)
    refused = {source: "the input", link: "the input", other: "no page", tmp_path: "no plain file"}
    for out, cause in (refused | {tmp_path / "missing" / "page.html": "no folder"}).items():
        with pytest.raises(MulloverError, match=cause):
            mullover.explain("sudoku", source, out)
    with pytest.raises(MulloverError, match="no page"):
        mullover.explain("sudoku", source).save(source)
    with pytest.raises(MulloverError, match="invalid"):
        mullover.explain("sudoku", "88" + HARD[2:], tmp_path / "page.html")
    assert source.read_text() == HARD and "mine" in other.read_text() and len(list(tmp_path.iterdir())) == 3


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test on any complaint of the browser's or any request."""
    page, file, trouble = browser.new_page(), tmp_path / "page.html", []
    page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url != file.as_uri() and trouble.append(request.url))

    def visit(html, *, framed=False):
        file.write_text(html, "utf-8")
        page.goto(file.as_uri())
        (page.frame_locator("iframe") if framed else page).locator("html[data-ready]").wait_for()
        return page

    yield visit
    page.close()
    assert not trouble


def pixels(page, canvas="#board"):
    return page.eval_on_selector(canvas, "canvas => canvas.toDataURL()")


def untrained(task, out, source=None, **options):
    settings = {"validation_puzzles": 2} | ({} if source else {"generated_puzzles": 8}) | options.pop("settings", {})
    return mullover.train(task, source, out=out, steps=0, settings=settings, **options)


def case(name, out):
    """A task, a puzzle and the options."""
    tiny = {"preset": "small", "recipe": "repair", "settings": TINY}
    if name.startswith("sudoku"):
        return "sudoku", EXAMPLES / "sudoku.txt", {"index": [4, 6, 9, 16].index(int(name.split()[1]))}
    if name == "canvas":
        model = untrained("heyawake", out, size=4, canvas=8, **tiny)
        return "heyawake", mullover.generate("heyawake", 1, size=4, width=5)[0].question, {"model": model}
    if name == "pairs":
        rows = ["question,answer", *(",".join(pair) for pair in mullover.generate("sudoku", 60, size=4))]
        return name, rows[:2], {"model": untrained(name, out, rows, discover=False, **tiny)}
    if name == "grids":
        rows = [{"input": [[n, 0, 3], [1, 2, n]], "output": [[n, 3]]} for n in range(12)]
        return name, rows[:1], {"model": untrained(name, out, rows, **tiny)}
    puzzle = mullover.generate(name, 1, **({} if name == "listops" else {"size": 7}))[0].question
    return name, puzzle, {} if name in ("maze", *PENCIL) else {"model": untrained(name, out)}


GRAPHS = "reachability", "shortest-path", "parity", "3-colouring"
PENCIL = "lightup", "nurikabe", "tapa", "heyawake"
CASES = [*(f"sudoku {size}" for size in (4, 6, 9, 16)), *(name for name in TASKS if name != "sudoku"), "canvas"]


@pytest.mark.parametrize("name", [*CASES, pytest.param(COLOURING, id="plug-in")])
def test_every_task_in_a_browser(name, visit, tmp_path):
    task, puzzle, options = case(name, tmp_path / "model")
    explanation = mullover.explain(task, puzzle, budget=25, **options)
    page = visit(explanation.html)
    assert (unpacked(explanation)[0]["picture"]["points"] is not None) == (name in (COLOURING, *GRAPHS))
    start = pixels(page)
    for _ in range(min(explanation.result.steps, 6)):
        page.keyboard.press("ArrowRight")
    assert page.inner_text("#step").startswith(f"Step {min(explanation.result.steps, 6)} of")
    page.keyboard.press("End")
    assert pixels(page) != start and explanation.result.heading[1:] in page.inner_text("#said")
    page.press("#board", "Shift+ArrowRight")
    assert re.fullmatch(r"(r1c1|#\d+): .+", page.inner_text("#cell")) and "undefined" not in page.inner_text("body")
    page.set_viewport_size({"width": 340, "height": 700})
    page.locator("#board").evaluate("() => new Promise(requestAnimationFrame)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_controls_the_tree_and_the_charts_move_together(visit):
    explanation = mullover.explain("sudoku", HARD)
    page, (data, cells) = visit(explanation.html), unpacked(explanation)
    failed = data["nodes"]["fate"].index("dead end")
    step = max(step for step, node in enumerate(data["frames"]["node"]) if node == failed)
    page.get_by_role("treeitem", name=f"{data['nodes']['label'][failed]} dead end").click()
    assert page.inner_text("#note").startswith(f"Step {step} of {explanation.result.steps}. Dead end")

    row, column = divmod(int(np.flatnonzero(cells[step, :, -1] & Mark.PINNED)[0]), 9)
    side = page.locator("#board").bounding_box()["width"] / 9
    page.hover("#board", position={"x": (column + 0.5) * side, "y": (row + 0.5) * side})
    assert re.match(rf"r{row + 1}c{column + 1}: \d · pinned", page.inner_text("#cell"))
    page.press("#tree", "ArrowDown")
    assert page.get_by_role("treeitem", selected=True).get_attribute("id") == f"node-{failed + 1}"

    page.click("#confidence")
    assert 0.35 < int(page.input_value("#scrub")) / explanation.result.steps < 0.55
    page.select_option("#speed", "300")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#step")).to_have_text("Result.")
    assert page.get_by_role("treeitem", selected=True).get_attribute("aria-label").endswith("accepted")

    light = pixels(page)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert pixels(page) != light
    page.click("#theme")
    assert page.get_attribute("html", "data-theme") == "light"


def test_ics_shows_the_failed_run_beside_the_rescued_one(visit, puzzles):
    tried = (mullover.explain("sudoku", puzzle, search="ics", budget=36, **SMALL) for puzzle in puzzles)
    explanation = next(one for one in tried if one.result.verified and one.result.guesses)
    data, cells = unpacked(explanation)
    failed, rescued = (cells[run[-1]] for run in data["compared"])
    assert (failed[:, -1] & Mark.CLASH).any() and not (failed[:, -1] & Mark.PINNED).any()
    assert (shown(rescued) == explanation.result.values).all() and (rescued[:, -1] & Mark.PINNED).any()
    page = visit(explanation.html)
    assert "pinned" in page.inner_text("#rescued-about") and "Step 20 of 20" in page.inner_text("#failed-now")
    before = [pixels(page, side) for side in ("#failed", "#rescued")]
    page.fill("#segment", "1")
    assert not {pixels(page, "#failed"), pixels(page, "#rescued")} & set(before)


@pytest.mark.parametrize(
    ("puzzle", "options"), [("." * 256, {}), (HARD, SMALL | {"search": "rollouts:rolls=400:lanes=50"})], ids=range(2)
)
def test_five_thousand_steps_are_whole_and_under_two_megabytes(puzzle, options, visit):
    explanation = mullover.explain("sudoku", puzzle, budget=5000, judge=NEVER, **options)
    assert explanation.steps_shown == 5000 and len(explanation.html.encode()) < 2_000_000
    page = visit(explanation.html)
    page.fill("#scrub", "4000")
    assert page.inner_text("#step") == "Step 4,000 of 5,000." and page.locator("*").count() < 600
    expect(page.get_by_role("treeitem", selected=True)).to_have_count(1)
    if options:  # its branches ran side by side
        page.check("#stay")
        page.keyboard.press("ArrowLeft")
        assert page.inner_text("#step") == "Step 3,950 of 5,000."


def test_a_large_maze(visit):
    explanation = mullover.explain("maze", mullover.generate("maze", 1, size=100, length=150)[0].question)
    page = visit(explanation.html)
    start = pixels(page)
    page.keyboard.press("End")
    assert pixels(page) != start and explanation.result.verified and len(explanation.html) < 500_000


def test_a_wrong_answer_that_is_accepted_is_not_called_solved(visit):
    explanation = mullover.explain("sudoku", HARD, judge="model:threshold=-1e9", **SMALL)
    page = visit(explanation.html)
    page.keyboard.press("End")
    assert "breaks the rules" in page.inner_text("#status") and "NOT VERIFIED" in page.inner_text("#said")


def test_users_text_stays_text_also_in_a_notebook(visit, tmp_path):
    names, model = [MARKUP, "</pre><b>", "c", "d"], untrained("3-colouring", tmp_path / "<b>model")
    graph = json.dumps({"edges": [[first, second] for n, first in enumerate(names) for second in names[:n]]})
    explanation = mullover.explain("3-colouring", [graph], model=model, search="hps:segments=1", budget=20)
    page = visit(f'<meta charset="utf-8">{explanation._repr_html_()}', framed=True)
    assert page.get_attribute("iframe", "sandbox") == "allow-scripts"
    frame = page.frame_locator("iframe")
    assert MARKUP in frame.locator("#result").text_content() and "<b>model" in frame.locator(".setup").inner_text()
    assert frame.get_by_role("treeitem", name=MARKUP[:20]).count() and not frame.locator("img, pre b, b b").count()
