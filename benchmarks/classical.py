"""The classical reference of `speed.py`: OR-Tools CP-SAT, on plain models of the rules."""

import numpy as np
from ortools.sat.python import cp_model

from mullover.tasks.pencil import board as boards
from mullover.tasks.pencil.rings import FITS
from mullover.tasks.sudoku.grid import units_of_cells


def members(table):
    """Each group's cells, from a table of each cell's groups."""
    table = table.reshape(len(table), -1)
    return [np.flatnonzero((table == group).any(1)) for group in np.unique(table[table >= 0])]


def flags(model, count):
    return np.array([model.new_bool_var("") for _ in range(count)])


def connected(model, board, inside, roots=None):
    """Each cell inside hangs on a neighbour of lower rank, unless it is a root. Returns what hangs on what."""
    count, hangs = len(inside), []
    rank = [model.new_int_var(0, count, "") for _ in range(count)]
    if roots is None:
        model.add_at_most_one(roots := flags(model, count))
    for cell, others in enumerate(board.sides.tolist()):
        own = [(cell, other, model.new_bool_var("")) for other in others if other >= 0]
        for _, other, link in own:
            model.add_implication(link, inside[other])
            model.add(rank[other] < rank[cell]).only_enforce_if(link)
        model.add_bool_or([roots[cell], *(link for *_, link in own)]).only_enforce_if(inside[cell])
        hangs += own
    return hangs


def wall(model, board):
    shaded = flags(model, board.clues.size)
    connected(model, board, shaded)
    model.add(sum(shaded[board.clues.ravel() != boards.NONE]) == 0)
    for block in members(boards.blocks(*board.clues.shape)):
        model.add(sum(shaded[block]) < 4)
    return shaded


def sudoku(model, grid):
    size = grid.box.size
    cells = np.array([model.new_int_var(*((v, v) if v >= 0 else (0, size - 1)), "") for v in grid.cells.tolist()])
    for unit in (unit for kind in units_of_cells(grid.box) for unit in members(kind)):
        model.add_all_different(cells[unit])
    return cells


def lightup(model, board):
    bulbs, lines, clues = flags(model, board.clues.size), boards.lines(board), board.clues.ravel()
    stretches = members(lines)
    for stretch in stretches:
        model.add_at_most_one(bulbs[stretch])
    for cell, clue in enumerate(clues.tolist()):
        if clue == boards.NONE:
            model.add_bool_or([bulb for line in lines[cell] for bulb in bulbs[stretches[line]]])
        else:
            model.add(bulbs[cell] == 0)
        if clue >= 0:
            model.add(sum(bulbs[other] for other in board.sides[cell] if other >= 0) == clue)
    return bulbs


def nurikabe(model, board):
    shaded, clues = wall(model, board), board.clues.ravel()
    clued, rows, columns = np.flatnonzero(clues != boards.NONE), *np.indices(board.clues.shape).reshape(2, -1)
    connected(model, board, [~cell for cell in shaded], (clues != boards.NONE).tolist())
    owners = [{} for _ in clues]
    for clue in clued.tolist():
        reach = clues[clue] if clues[clue] > 0 else len(clues)
        near = np.flatnonzero(abs(rows - rows[clue]) + abs(columns - columns[clue]) < reach).tolist()
        for cell in near:
            owners[cell][clue] = model.new_bool_var("")
        model.add(owners[clue][clue] == 1)
        if clues[clue] > 0:
            model.add(sum(owners[cell][clue] for cell in near) == int(clues[clue]))
    for cell, own in enumerate(owners):
        model.add_exactly_one([shaded[cell], *own.values()])
        for other in board.sides[cell][board.sides[cell] >= 0]:
            for clue, flag in own.items():
                model.add_bool_or([~flag, shaded[other], owners[other].get(clue, False)])
    return shaded


def tapa(model, board):
    shaded = wall(model, board)
    padded = np.append(shaded, model.new_constant(0))
    for cell in np.flatnonzero(board.clues != boards.NONE):
        rings = np.flatnonzero(FITS[board.clues.flat[cell]])[:, None] >> np.arange(8) & 1
        model.add_allowed_assignments(list(padded[board.around[cell, boards.RING]]), rings.tolist())
    return shaded


def heyawake(model, board):
    shaded = flags(model, board.clues.size)
    connected(model, board, [~cell for cell in shaded])
    for cell, side in np.argwhere(board.sides >= 0):
        model.add_implication(shaded[cell], ~shaded[board.sides[cell, side]])
    for span in members(boards.spans(board)):
        model.add_bool_or(shaded[span])
    for room, clue in zip(members(board.rooms), boards.room_clues(board).tolist(), strict=True):
        if clue >= 0:
            model.add(sum(shaded[room]) == clue)
    return shaded


def colouring(model, graph):
    colours = np.array([model.new_int_var(0, 2, "") for _ in graph.names])
    for first, second in graph.edges:
        model.add(colours[first] != colours[second])
    return colours


MODELS = {"3-colouring": colouring} | {build.__name__: build for build in (sudoku, lightup, nurikabe, tapa, heyawake)}


def solve(task, puzzle, seconds=2.0):
    """On one thread. Returns whether it was solved, and the solver's own time, without that of building the model."""
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    variables = MODELS[task.name](model, puzzle)
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, seconds
    found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    if found and not task.check(puzzle, np.array([solver.value(variable) for variable in variables])):
        raise SystemExit(f"CP-SAT and the rules of {task.name} disagree on {task.write(puzzle)}")
    return found, solver.wall_time
