"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

TaskName = Annotated[str, Argument(metavar="TASK", help="The kind of puzzle: sudoku.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(help="Seeds all randomness.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]

Model = Annotated[
    str | None, Option(metavar="NAME|PATH", help="A shipped model or a model's folder. [default: the task's]")
]
Search = Annotated[str | None, Option(metavar="NAME", help="backtrack. [default: the one that suits the model]")]
Budget = Annotated[int | None, Option(help="The most steps for one puzzle. [default: 200000]")]
Threads = Annotated[int | None, Option(help="[default: one for each core]")]

Size = Annotated[int | None, Option(help="The board's side. Sudoku: 4, 6, 9 or 16.")]
Box = Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="A 6x6 Sudoku's boxes: 2x3 or 3x2.")]
Symbols = Annotated[
    str | None, Option(help="A 16x16 Sudoku's: 123456789ABCDEFG, 0123456789ABCDEF or ABCDEFGHIJKLMNOP.")
]
Givens = Annotated[int | None, Option(help="How many cells a generated Sudoku shows.")]
