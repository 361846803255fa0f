"""Our URL decoding and checkers beside those of the `ppbench` package, which needs Node.js.

    pip install ppbench && python benchmarks/ppbench_agreement.py golden_300.jsonl

Each board is decoded by both, and again from the URL that we write. Both then judge its answer and spoiled ones.
"""

import argparse
import json
from collections import Counter

import numpy as np
from javascript import eval_js
from ppbench import Puzzle

from mullover.data.sources import read_entries
from mullover.tasks import get_task
from mullover.tasks.pencil.board import NONE
from mullover.tasks.pencil.rings import CLUES

read_cells = eval_js("""return p => JSON.stringify([...Array(p.board.cell.length).keys()].map(i => {
    const cell = p.board.cell[i], rooms = p.board.roommgr;
    return [p.pid == "tapa" ? cell.qnums : cell.qnum, rooms.enabled ? rooms.components.indexOf(cell.room) : null];
}))""")
judge = eval_js("""return (p, answers) => JSON.stringify(JSON.parse(answers).map(answer => {
    answer.forEach((value, i) => p.board.cell[i].qans = value);
    p.board.rebuildInfo();
    p.checker.resetCache();
    return p.check(false).complete;
}))""")


def our_cells(name, board):
    clues = board.clues.ravel().tolist()
    if name == "tapa":
        clues = [[] if clue == NONE else sorted(run or -2 for run in CLUES[clue]) or [0] for clue in clues]
    return clues if board.borders is None else by_room(clues, board.rooms.tolist())


def by_room(clues, rooms):
    """Which of its room's cells holds a clue is a matter of drawing, and a "?" is no clue."""
    return rooms, {room: clue for room, clue in zip(rooms, clues, strict=True) if clue >= 0}


def their_cells(name, url):
    clues, rooms = zip(*json.loads(read_cells(Puzzle.from_url(url).jspuzzle)), strict=True)
    return by_room(clues, list(rooms)) if name == "heyawake" else [sorted(c) if name == "tapa" else c for c in clues]


def spoiled(task, board, answer, rng):
    """One to three free cells flipped, close together."""
    free = np.flatnonzero(task.encoding.candidates(board).all(1))
    places = np.column_stack(np.unravel_index(free, board.clues.shape))
    nearest = (abs(places - rng.choice(places)).sum(1) + rng.random(len(free))).argsort()
    return answer ^ np.isin(np.arange(len(answer)), free[nearest[: rng.integers(1, 4)]])


def agreement(task, boards, count, rng):
    counts, name = Counter(), task.name
    for board, answer, url in boards:
        counts["boards"] += 1
        counts["decoded alike"] += (
            our_cells(name, board) == their_cells(name, url) == their_cells(name, task.write(board))
        )
        answers = [answer, *(spoiled(task, board, answer, rng) for _ in range(count))]
        theirs = json.loads(judge(Puzzle.from_url(url).jspuzzle, json.dumps([a.tolist() for a in answers])))
        for one, verdict in zip(answers, theirs, strict=True):
            counts[f"ours {task.check(board, one)}, theirs {verdict}"] += 1
    return dict(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("golden")
    parser.add_argument("--spoiled", type=int, default=200, help="answers for each board")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    with open(arguments.golden) as file:  # noqa: PTH123
        urls = [json.loads(line)["puzzlink_url"] for line in file]
    for name in ("lightup", "nurikabe", "tapa", "heyawake"):
        task = get_task(name)
        golden = [
            (e.puzzle, task.read_answer(e.puzzle, e.label), urls[e.line - 1])
            for e in read_entries(task, arguments.golden)
        ]
        # Boards with several solutions, on which a spoiled answer may well be right.
        loose = [(board, answer, task.write(board)) for board, answer in (task.sketch(rng) for _ in range(15))]
        print(name, "golden:", agreement(task, golden, arguments.spoiled, rng))
        print(name, "loose:", agreement(task, loose, arguments.spoiled, rng))


if __name__ == "__main__":
    main()
