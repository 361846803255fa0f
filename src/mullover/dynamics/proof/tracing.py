"""The real network over jets: its PyTorch operations are recorded once, and each is then done on intervals.

So the proof is about the code that solves puzzles, in exact arithmetic, with its weights and constants as stored.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_aggregate
from torch.nn.attention import SDPBackend, sdpa_kernel

from mullover.dynamics.proof import jets
from mullover.dynamics.proof.intervals import Interval, joined
from mullover.dynamics.proof.jets import VALUE, Jet
from mullover.errors import MulloverError

# These do no arithmetic, so running one on the numbers' positions shows where each goes.
_MOVES = {"view", "_unsafe_view", "reshape", "t", "transpose", "permute", "expand", "squeeze", "unsqueeze", "unfold"}
_MOVES |= {"slice", "select", "split", "split_with_sizes", "unbind", "cat", "stack", "repeat", "flip", "roll"}
_MOVES |= {"index", "index_select", "gather", "embedding", "slice_scatter", "select_scatter", "constant_pad_nd"}
_MOVES |= {"clone", "alias", "detach", "copy", "_to_copy", "lift_fresh", "lift_fresh_copy"}
_FILLS = {"zeros", "ones", "full", "scalar_tensor"}


class Unsupported(MulloverError):
    def __init__(self, what: str) -> None:
        super().__init__(f"this network cannot be run in interval arithmetic: {what}")


def _sum(x: Jet, dim: Sequence[int] | None = None, keepdim: bool = False) -> Jet:
    axes = tuple(axis % len(x.shape) + 1 for axis in dim or range(len(x.shape)))
    return x.each(lambda part: part.sum(axes, keepdim))


def _mean(x: Jet, dim: Sequence[int] | None = None, keepdim: bool = False) -> Jet:
    total = _sum(x, dim, keepdim)
    return total * Interval(math.prod(x.shape) // math.prod(total.shape)).reciprocal()


def _power(x: Jet, exponent: object) -> Jet:
    if exponent not in range(1, 9):
        raise Unsupported(f"it raises to the power {exponent}")
    return functools.reduce(operator.mul, [x] * int(exponent))  # type: ignore[call-overload]


def _softmax(x: Jet, dim: int, half_to_float: bool = False) -> Jet:
    weights = (x - Interval(x.parts[VALUE].mid[0].max(dim, keepdims=True))).through(jets.exp)
    return weights * _sum(weights, [dim], True).through(jets.reciprocal)


def _softplus(x: Jet) -> Jet:
    if (x.parts[VALUE].high >= 20).any():
        raise Unsupported("PyTorch's softplus changes its formula at 20")
    return (x.through(jets.exp) + 1).through(jets.log)


def _layer_norm(x: Jet, shape: Sequence[int], weight: Jet | None, bias: Jet | None, epsilon: float) -> list[Jet]:
    axes = range(-len(shape), 0)
    centred = x - (mean := _mean(x, axes, True))
    scale = (_mean(centred * centred, axes, True) + epsilon).through(jets.rsqrt)
    return [centred * scale * (weight or 1.0) + (bias or 0.0), mean, scale]


# An argument that is not named here, such as GELU's `approximate`, makes the operation unsupported.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": lambda x, y, alpha=1: x + (y if alpha == 1 else Jet.of(y) * alpha),
    "sub": lambda x, y, alpha=1: x - (y if alpha == 1 else Jet.of(y) * alpha),
    "rsub": lambda x, y: -x + y,
    "neg": operator.neg,
    "mul": operator.mul,
    "div": lambda x, y: x * Jet.of(y).through(jets.reciprocal),
    "lerp": lambda x, y, share: x + (y - x) * share,
    "pow": _power,
    "mm": operator.matmul,
    "bmm": operator.matmul,
    "addmm": lambda bias, x, y: x @ y + bias,
    "sum": _sum,
    "mean": _mean,
    "sqrt": lambda x: x * x.through(jets.rsqrt),
    "silu": lambda x: x * x.through(jets.sigmoid),
    "gelu": lambda x: x * x.through(jets.normal_cdf),
    "softplus": _softplus,
    "_softmax": _softmax,
    "_safe_softmax": _softmax,
    "native_layer_norm": _layer_norm,
}
_ARITHMETIC |= {
    function.__name__: functools.partial(Jet.through, function=function)
    for function in (jets.exp, jets.log, jets.reciprocal, jets.rsqrt, jets.sigmoid, jets.tanh, jets.relu)
}


class _OverJets(fx.Interpreter):
    """A value is a `Jet`, or a tensor if it is an exact constant."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is operator.getitem:
            return args[0][args[1]]
        name, given = target.overloadpacket.__name__, list[Any]()
        map_aggregate((args, kwargs), given.append)
        if not any(isinstance(value, Jet) for value in given) and torch.Tag.nondeterministic_seeded not in target.tags:
            result = target(*args, **kwargs)
            if name in _FILLS or name in _MOVES or (isinstance(result, Tensor) and not result.is_floating_point()):
                return result
        if name in _MOVES and _only_moves(name, args, given):
            return _move(target, args, kwargs)
        try:
            return _ARITHMETIC[name](*map(_lifted, args), **kwargs)
        except (KeyError, TypeError) as error:
            raise Unsupported(f"it uses the operation {target}" + f" with {kwargs}" * bool(kwargs)) from error


def _lifted(value: Any) -> Any:
    return Jet.of(value.detach().double().numpy()) if isinstance(value, Tensor) else value


def _only_moves(name: str, args: Any, given: Sequence[Any]) -> bool:
    casts = any(isinstance(value, torch.dtype) and value != torch.float64 for value in given)
    casts |= name == "copy" and isinstance(args[0], Tensor) and args[0].dtype != torch.float64
    return not casts and not (name == "constant_pad_nd" and any(args[2:]))


def _move(target: Any, args: Any, kwargs: Any) -> Any:
    pool = [Jet.of(0.0)]  # position 0 is what padding writes

    def positions(value: Any) -> Any:
        if not isinstance(value, Jet) and not (isinstance(value, Tensor) and value.is_floating_point()):
            return value
        first = sum(math.prod(jet.shape) for jet in pool)
        pool.append(jet := _lifted(value))
        return torch.arange(first, first + math.prod(jet.shape), dtype=torch.float64).view(jet.shape)

    moved = target(*map_aggregate(args, positions), **kwargs)
    flat = {}
    for kind, rows in {kind: len(part.mid) for jet in pool for kind, part in jet.parts.items()}.items():
        parts = [jet.parts.get(kind) or Interval(np.zeros((rows, *jet.shape))) for jet in pool]
        flat[kind] = joined(lambda arrays: np.hstack([x.reshape(len(x), -1) for x in arrays]), parts)

    def gathered(where: Tensor) -> Jet:
        return Jet(flat).each(lambda part: part[:, where.long().numpy()])

    return gathered(moved) if isinstance(moved, Tensor) else list(map(gathered, moved))


def _mutates(graph: fx.GraphModule) -> bool:
    return any(node.target._schema.is_mutable for node in graph.graph.nodes if hasattr(node.target, "_schema"))


def over_jets(function: Callable[..., Tensor], *examples: Tensor) -> Callable[..., Jet]:
    """The function, for jets of those examples' shapes."""
    try:
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
            graph = make_fx(torch.func.functionalize(function))(*examples)
            if _mutates(graph):  # inside an operation that PyTorch has taken apart, such as rms_norm
                graph = make_fx(torch.func.functionalize(graph))(*examples)
            expected = function(*examples).numpy()
    except RuntimeError as error:
        raise Unsupported("its operations cannot be recorded, as when they depend on the state's values") from error
    if _mutates(graph):
        raise Unsupported("it changes its arguments or its own buffers")
    graph.graph.eliminate_dead_code()

    def run(*arguments: Jet) -> Jet:
        interpreter = _OverJets(graph)
        interpreter.extra_traceback = False
        with torch.no_grad(), np.errstate(all="ignore"):
            result: Jet = _lifted(interpreter.run(*arguments))
        return result

    if not np.allclose(run(*map(_lifted, examples)).parts[VALUE].mid[0], expected, rtol=1e-8, atol=1e-8):
        raise Unsupported("its recorded operations do not give its result")
    return run
