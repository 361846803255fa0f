"""Zeros and eigenvalues of maps that can only be called. Central differences work for any cell."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, gmres

from mullover.dynamics.system import Array, Map

_DENSE = 400  # up to this many unknowns, one batch for the whole Jacobian beats Krylov methods
_NUDGE = 1e-6  # of a point's length; rounding and truncation then each cost about 1e-10
_KRYLOV = 80
_ITERATIONS = 10
_POWERS = 200


def jacobian(function: Map, point: Array) -> Any:
    """Of a square map: a matrix if that is small, else an operator."""
    size, nudge = len(point), _NUDGE * (float(np.linalg.norm(point)) or 1)

    def along(directions: Array) -> Array:
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        moves = nudge * directions / np.where(lengths > 0, lengths, 1)
        ahead, behind = np.split(function(np.concatenate([point + moves, point - moves])), 2)
        slopes: Array = (ahead - behind) * lengths / (2 * nudge)
        return slopes

    if size <= _DENSE:
        return along(np.eye(size)).T
    return LinearOperator((size, size), lambda vector: along(vector.reshape(1, -1))[0], dtype=np.float64)


def solve(matrix: Any, target: Array, tolerance: float) -> Array:
    """Not a number, if the matrix is singular."""
    try:
        if isinstance(matrix, np.ndarray):
            return np.linalg.solve(matrix, target).astype(np.float64)
        return np.asarray(gmres(matrix, target, rtol=tolerance, restart=_KRYLOV, maxiter=2)[0])
    except np.linalg.LinAlgError:
        return np.full_like(target, np.nan)


def find_zero(function: Map, guess: Array, tolerance: float) -> Array | None:
    """By Newton's method; None as soon as that stops gaining."""
    point, before = guess, np.inf
    for _ in range(_ITERATIONS):
        residual = function(point[None])[0]
        size = float(np.linalg.norm(residual))
        if size <= tolerance:
            return point
        if not size < before:
            break
        point, before = point - solve(jacobian(function, point), residual, 1e-3), size
    return None


def spectral_radius(function: Map, point: Array) -> float:
    matrix = jacobian(function, point)
    if isinstance(matrix, np.ndarray):
        return float(np.abs(np.linalg.eigvals(matrix)).max())
    vector = np.random.default_rng(0).standard_normal(len(point))
    try:
        return float(np.abs(eigs(matrix, 2, v0=vector, ncv=30, maxiter=20, tol=1e-4, return_eigenvectors=False)).max())
    except ArpackError:  # the largest eigenvalues are crowded, or all zero; the rate of growth still shows their size
        growth = []
        for _ in range(_POWERS):
            vector = matrix @ (vector / (np.linalg.norm(vector) or 1))
            growth.append(np.linalg.norm(vector))
        return float(np.prod(np.array(growth[_POWERS // 2 :]) ** (2 / _POWERS)))
