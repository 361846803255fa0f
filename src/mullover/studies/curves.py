"""Pictures of many training runs."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from mullover.evaluation.display import new_figure, plain_text, png, style
from mullover.studies.runs import Outcome


def draw_curves(arms: Mapping[str, Sequence[Outcome]]) -> bytes:
    """Every run's validation accuracy, against training FLOPs and against time."""
    figure = new_figure(12, 4.2)
    panels = ("flops", 1e-12, "training TFLOP"), ("update_seconds", 1, "seconds of training, without validation")
    for axes, (name, scale, title) in zip(figure.subplots(1, 2), panels, strict=True):
        for number, outcomes in enumerate(arms.values()):
            for outcome in outcomes:
                points = [scale * row[name] for row in outcome.curve], [100 * row["accuracy"] for row in outcome.curve]
                axes.plot(*points, alpha=0.8, linewidth=1, **style(number))
        axes.set(xlabel=title, ylabel="validation accuracy (%)", xlim=(0, None), ylim=(-2, 102))
    return png(figure, list(arms))


def draw_progress(runs: Sequence[tuple[str, Outcome]]) -> bytes:
    """Each run's final accuracy in the order of running, the best so far, and the runs that failed."""
    figure = new_figure(min(max(7, 0.3 * len(runs)), 40), 5)
    axes, scores = figure.subplots(), [0 if outcome.failure else 100 * outcome.last("accuracy") for _, outcome in runs]
    (best,) = axes.step(range(len(runs)), list(accumulate(scores, max)), where="post", color="tab:green")
    entries = [(best, "best so far")]
    for failed, marker, colour, label in ((False, "o", "tab:blue", "finished"), (True, "X", "tab:red", "failed")):
        numbers = [number for number, (_, outcome) in enumerate(runs) if bool(outcome.failure) == failed]
        entries.append((axes.plot(numbers, [scores[n] for n in numbers], marker, color=colour)[0], label))
    names = [plain_text(f"{label[:30]}, seed {outcome.job.seed}") for label, outcome in runs]
    axes.set_xticks(range(len(runs)), names, rotation=60, ha="right", fontsize="x-small")
    axes.set(ylabel="final validation accuracy (%)", ylim=(-4, 102))
    return png(figure, more=entries)
