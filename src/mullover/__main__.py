"""The program's entry: whatever goes wrong around a command becomes one line and an exit status."""

import contextlib
import io
import logging
import os
import sys

from mullover.errors import MulloverError


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        try:
            from mullover.cli import app

            app(prog_name="mullover")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as after `| head`
        _leave(1)
    except (MulloverError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        with contextlib.suppress(OSError):
            print(f"mullover: {cause}", file=sys.stderr, flush=True)
        _leave(2)


def _leave(status: int) -> None:
    for stream in (sys.stdout, sys.stderr):  # or Python would try a failed write again
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


if __name__ == "__main__":
    main()
