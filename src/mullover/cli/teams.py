"""A command that torchrun runs in several processes speaks with one voice."""

import contextlib
import os
from collections.abc import Iterator

import typer

from mullover.errors import MulloverError


@contextlib.contextmanager
def one_voice() -> Iterator[bool]:
    """Gives whether this process is to print the result. Of each machine's processes, the first reports an error."""
    from mullover import team

    try:
        with team.together() as everyone:
            yield everyone.leads
    except (MulloverError, OSError, KeyboardInterrupt):
        if os.environ.get("LOCAL_RANK", "0") == "0":
            raise
        raise typer.Exit(0) from None  # on a failure here, torchrun would end the first before it has spoken
