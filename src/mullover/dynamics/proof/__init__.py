"""The computer-assisted proof of a fold. It assumes IEEE doubles that round to nearest, and that Arb is right."""

from mullover.errors import MulloverError


class Unproved(MulloverError):
    """A step of the proof does not go through. The message names it."""
