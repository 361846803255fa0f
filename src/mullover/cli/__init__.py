"""The command line: parse, call the library, print. Results go to standard output, all else to standard error."""

from typing import Annotated

import typer

from mullover.cli import dynamics, experiments, explaining, models, solving, training

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(solving.solve)
app.command("eval")(solving.evaluate)
app.command()(experiments.compare)
app.command()(explaining.explain)
app.command()(training.train)
app.command()(training.generate)
app.command()(training.check)
app.command()(experiments.sweep)
app.command()(experiments.study)
app.add_typer(dynamics.app, name="dynamics")
app.add_typer(models.app, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mullover {version('mullover')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Tiny recursive reasoners: small networks that solve hard puzzles by thinking longer.

    Exit status: 0 done, and all solved; 1 some puzzle unsolved or invalid; 2 bad usage or an unusable file.
    """
