"""The twin of `episodes.py` and of `AnswerLessons`. Between two updates, the host refills the slots that have ended."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from mullover.errors import MulloverError
from mullover.kernels.graph import BRANCH, KEEP
from mullover.kernels.machine import Policy
from mullover.kernels.wiring import wire
from mullover.models.dense import machine
from mullover.models.dense.machine import FINISHED, STALLED, Trees
from mullover.models.dense.slots import Slots, step_flops
from mullover.models.dense.tables import Mould, covering, mould_of
from mullover.models.dense.view import View, as_heard, count_speakers, for_nodes, read
from mullover.models.devices import to_arrays
from mullover.models.network import Network, Reading
from mullover.models.shape import pack
from mullover.training.dense.trials import Stall, branch_loss
from mullover.training.episodes import Episode, Episodes, begin
from mullover.training.lessons import FEW, ON_DEAD, Labelled, Loss, weighed

if TYPE_CHECKING:
    from mullover.training.narrowing import NarrowerSettings


class Unsuited(Exception):
    """This training needs the host at every step. The message says why."""


class _Boards(Slots):
    """Slots with their labels."""

    def __init__(self, mould: Mould, network: Network, count: int) -> None:
        super().__init__(mould, network.shape, count, network.embed.weight.device)
        self.truth, self.given = (torch.zeros_like(self.trees.gone, dtype=torch.bool) for _ in range(2))

    def take(self, rows: Sequence[int], episodes: Sequence[Episode]) -> None:
        self.load(rows, [(episode.wiring, episode.tree) for episode in episodes])
        self.truth[self.tensor(rows)] = self.by_node([episode.truth for episode in episodes], False)
        self.given[self.tensor(rows)] = self.by_node([e.given.repeat(self.mould.values) for e in episodes], False)

    def lost(self, gone: Tensor) -> Tensor:
        return (self.truth & (gone != 0)).any(1)


class _Step(NamedTuple):
    trees: Trees
    view: View
    active: Tensor
    reading: Reading
    lost: Tensor


class DenseSearches:
    def __init__(self, network: Network, episodes: Episodes, settings: "NarrowerSettings") -> None:
        self.network, self.episodes, self.settings = network, episodes, settings
        self.mould = _mould_for(network, episodes, settings)
        self.step_flops = step_flops(self.mould, pack(network.shape, to_arrays(network.state_dict())))
        self.boards = _Boards(self.mould, network, settings.batch)
        self.finished = _Boards(self.mould, network, settings.finished_boards)
        self.boards.take(range(settings.batch), episodes.current)
        self.examples = np.array([episode.example for episode in episodes.current])
        self.astray = torch.zeros_like(self.boards.until)
        self.going = torch.ones_like(self.astray, dtype=torch.bool)

    def refill(self, finished: Sequence[Episode], rng: np.random.Generator) -> None:
        """All that the host does for an update."""
        self.finished.take(range(len(finished)), finished)
        if rows := np.flatnonzero(~self.going.cpu().numpy()).tolist():
            fresh = [self.episodes.fresh(rng) for _ in rows]
            self.boards.take(rows, fresh)
            self.examples[rows] = [episode.example for episode in fresh]
            self.astray, self.going = self.astray * self.going, torch.ones_like(self.going)

    def losses(self, policy: Policy, branching: bool, key: int) -> tuple[dict[str, Loss], int]:
        """Advance the searches by one update's steps, without a wait. Also returns the FLOPs, of both passes."""
        settings, boards, mould, trees = self.settings, self.boards, self.mould, self.boards.trees
        keeps, alarms, places, stalls = list[Labelled](), list[Labelled](), list[Tensor](), list[Stall]()
        last = self._step(self.finished, policy, self.finished.trees, self.finished.until == 0)
        # A finished board gets one look. If its regions are not complete by then, its loss is a constant.
        verdicts = [(last.reading.alarm * last.active, torch.where(last.active, last.lost.float(), 0.5))]
        for turn in range(settings.unroll):
            step = trees, view, active, reading, lost = self._step(boards, policy, trees, self.going)
            taught = view.shown & ~view.decided & (active & ~lost)[:, None]
            keeps.append(
                (reading.scores[..., KEEP].flatten(), boards.truth.flatten().float(), taught.flatten().float())
            )
            alarms.append((reading.alarm, lost.float(), active.float()))
            if settings.place_weight:
                parts = [(boards, step), (self.finished, last)][: 2 if turn == 0 else 1]
                summed = torch.stack([self._misplaced(*part) for part in parts]).sum()
                places.append(summed / sum(some.count for some, _ in parts))

            trees = machine.narrow(mould, boards.tables, policy, trees, view, reading, active)
            stalled, ended = (active & (trees.status == status) for status in (STALLED, FINISHED))
            stalls.append(Stall(stalled, trees.gone, trees.latent.detach(), reading.scores[..., BRANCH]))
            trees = machine.react(mould, policy, trees, boards.saved, view, reading, active)
            trees = self._put_back(trees, active & lost)
            self.going = self.going & ~ended & (trees.restarts == 0) & (trees.steps <= settings.longest_episode)
        boards.trees = Trees(*(tensor.detach() for tensor in trees))

        branch, tried = torch.zeros((), device=boards.device), 0
        if branching and settings.branch.weight:
            branch, tried = branch_loss(self.network, policy, settings.branch, boards, stalls, key)
        steps = 3 * (settings.unroll * boards.count + self.finished.count) + tried
        losses = weighed(settings, keeps, alarms, verdicts, places) | {"branch": Loss(settings.branch.weight, branch)}
        return losses, steps * self.step_flops

    def _step(self, boards: _Boards, policy: Policy, trees: Trees, wanted: Tensor) -> _Step:
        trees, view, active = machine.look(self.mould, boards.tables, policy, trees, wanted)
        reading = read(self.network, self.mould, boards.tables, view, trees.latent)
        return _Step(trees, view, active, reading, boards.lost(trees.gone))

    def _misplaced(self, boards: _Boards, step: _Step) -> Tensor:
        """The summed loss of each variable's own alarm."""
        mould, view, lost = self.mould, step.view, step.lost[:, None]
        wrong = view.shown & view.decided & ~boards.truth
        clear = ~step.lost | (view.finished & (wrong.sum(1) <= FEW))
        near = as_heard(view.hears, (count_speakers(view.speaks, wrong, mould.groups) > 0) & view.present).any(1)
        mark = -1 if self.settings.mark is None else self.settings.mark
        marks = torch.arange(mould.nodes, device=boards.device) % mould.values == mark
        here = wrong | (view.shown & near & (boards.given | marks))
        weight = torch.where(here, here.sum(1, keepdim=True).clamp(min=1) ** -0.5, torch.where(lost, ON_DEAD, 1.0))
        weight = weight * (view.shown & (here | ~near) & (clear & step.active)[:, None])
        logits = for_nodes(step.reading.alarms[:, : mould.variables], mould.values)
        return cross_entropy(logits, here.float(), weight, reduction="sum")

    def _put_back(self, trees: Trees, was_lost: Tensor) -> Trees:
        """A search that has been astray for too long backs out of every guess that keeps the answer from it."""
        boards, astray = self.boards, self.astray + was_lost
        overdue = astray > self.settings.longest_astray
        self.astray = astray * ~overdue
        depths = torch.arange(self.mould.variables + 1, device=boards.device)
        lost_at = torch.where(boards.truth & (trees.gone != 0), trees.gone, len(depths) + 1).amin(1, keepdim=True)
        mends = (depths < trees.depth[:, None]) & (depths + 1 < lost_at) & ~boards.truth.gather(1, trees.pinned)
        chosen = overdue & boards.lost(trees.gone) & (trees.restarts == 0)
        depth = torch.where(chosen, (mends * (depths + 1)).amax(1), trees.depth)
        return machine.back_out(trees._replace(depth=depth), boards.saved, chosen)

    def state(self) -> dict[str, np.ndarray]:
        boards = self.boards
        tensors = boards.trees._asdict() | {"saved": boards.saved[self._in_use()], "astray": self.astray}
        arrays = to_arrays(tensors | {"going": self.going}) | {"examples": self.examples.copy()}
        return {f"dense/{name}": array for name, array in arrays.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Searches that were saved from the host are not taken up: those that are here go on instead."""
        if "dense/examples" not in state:
            return
        boards, self.examples = self.boards, state["dense/examples"].copy()
        episodes = [begin(self.episodes.data, example, self.settings.width) for example in self.examples.tolist()]
        boards.take(range(boards.count), episodes)
        saved, self.astray, self.going, *fields = (
            boards.tensor(state[f"dense/{name}"].copy()) for name in ("saved", "astray", "going", *Trees._fields)
        )
        boards.trees = Trees(*fields)
        boards.saved[self._in_use()] = saved

    def _in_use(self) -> Tensor:
        depths = self.boards.saved.shape[1]
        return torch.arange(depths, device=self.boards.device) < self.boards.trees.depth[:, None].clamp(max=depths - 1)


def _mould_for(network: Network, episodes: Episodes, settings: "NarrowerSettings") -> Mould:
    task, signature = episodes.data.task, network.shape.signature
    if settings.teacher:
        raise Unsuited("a teacher labels every board")
    if task.has_rules and not task.one_answer:
        raise Unsuited("the rules must say whether a board has another solution")
    if network.shape.channels or settings.replays:
        raise Unsuited("waves and audits take as many steps as each board needs")
    moulds, previous = set(), None
    for puzzle, _ in episodes.data.pairs:
        if (structure := task.encoding.structure(puzzle)) is not previous:
            if structure.signature != signature:
                raise MulloverError(f"two puzzles differ in {signature} and {structure.signature}")
            moulds.add(mould_of(wire(previous := structure)))
    if (mould := covering(moulds)) is None:
        raise Unsuited("the puzzles differ in how many values a variable has")
    return mould
