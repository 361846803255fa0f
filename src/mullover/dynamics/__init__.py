"""How a latent reasoner's state moves: fixed points, landscapes and folds.

F is one segment, s its flat state, and the relative update is |F(s) - s| / |s|. The input is a *blend*, from the puzzle
at 0 to the puzzle with a hypothesis pinned at 1. Only a certificate is proved; all else is numerical.
"""

from mullover.dynamics.bifurcations import continuation
from mullover.dynamics.failures import census, intervene
from mullover.dynamics.folds import certify, check
from mullover.dynamics.landscapes import landscape
from mullover.dynamics.report import Report
from mullover.dynamics.trajectories import trajectory

__all__ = ["Report", "census", "certify", "check", "continuation", "intervene", "landscape", "trajectory"]
