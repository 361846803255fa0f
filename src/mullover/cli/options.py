"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

TaskName = Annotated[
    str, Argument(metavar="TASK", help="The kind of puzzle: sudoku, maze, lightup, nurikabe, tapa or heyawake.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(help="Seeds all randomness.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]

Limit = Annotated[int | None, Option(help="Take only the first so many.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change one setting. May be repeated.")
]

JUDGES = "checker (the rules), model (the network's own head), agreement or verifier."
_SEARCHES = "backtrack, triage, plain, depth, ptrm, rollouts, resample, hps, ics or settle-fork"

Model = Annotated[
    list[str] | None,
    Option(metavar="NAME|PATH", help="A shipped model or a folder; repeat it for an ensemble. [default: the task's]"),
]
Verifier = Annotated[
    list[str] | None,
    Option(metavar="NAME|PATH", help="For that judge; repeat it for a committee. [default: the task's]"),
]
Search = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"{_SEARCHES}, with any settings: hps:paper:children=7. [default: the one that suits the model]",
    ),
]
Budget = Annotated[int | None, Option(help="The most steps for one puzzle. [default: the search's]")]
Flops = Annotated[float | None, Option(help="The most FLOPs for one puzzle, such as 1e10.")]
Precision = Annotated[str, Option(help="fp32, bf16, or auto: bf16 where the hardware has it.")]
Threads = Annotated[int | None, Option(help="[default: one for each core]")]

Size = Annotated[int | None, Option(help="The board's side. Sudoku: 4, 6, 9 or 16.")]
Box = Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="A 6x6 Sudoku's boxes: 2x3 or 3x2.")]
Symbols = Annotated[
    str | None, Option(help="A 16x16 Sudoku's: 123456789ABCDEFG, 0123456789ABCDEF or ABCDEFGHIJKLMNOP.")
]
Width = Annotated[int | None, Option(help="The columns of a maze, or of a generated board, that is not square.")]
Canvas = Annotated[int | None, Option(help="A square side on which a latent reasoner takes smaller pencil puzzles.")]
Length = Annotated[int | None, Option(help="The fewest moves of a generated maze's path.")]
Givens = Annotated[str | None, Option(metavar="N|LOW-HIGH", help="How many cells a generated Sudoku shows.")]
