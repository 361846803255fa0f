"""Losses on a segment's logits [B, N, V] against labels [B, N], for each row. Label 0 is ignored."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot


def log_stablemax(logits: Tensor) -> Tensor:
    """Softmax with 1 + x above zero and 1 / (1 - x) below it in place of exp (arXiv 2501.04697).

    Each side gets only its own half of x. A select would also differentiate 1 / (1 - x) at x = 1, and give NaN.
    """
    below = logits.clamp(max=0)
    weights = (1 + (logits - below)) / (1 - below)
    return weights.log() - weights.sum(-1, keepdim=True).log()


def cell_mean(values: Tensor, labels: Tensor) -> Tensor:
    labelled = labels > 0
    return (values * labelled).sum(-1) / labelled.sum(-1).clamp(min=1)


def cross_entropy(log_chances: Tensor, labels: Tensor) -> Tensor:
    return cell_mean(-log_chances.gather(-1, labels[..., None])[..., 0], labels)


def rule_loss(log_chances: Tensor, labels: Tensor, places: Tensor, sizes: tuple[int, ...]) -> Tensor:
    """The mean squared error of how often each token is expected in each row, column or other place.

    For Sudoku the label has each digit once in each, so this is rekursiv.ai's loss, and builds in the rules.
    """
    surplus = (log_chances.exp() - one_hot(labels, log_chances.shape[-1]))[..., 1:]
    members = torch.cat([one_hot(places[:, kind], size) for kind, size in enumerate(sizes)], -1)
    return (members.mT.float() @ surplus).square().mean((1, 2))
