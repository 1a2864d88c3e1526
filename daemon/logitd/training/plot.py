"""The picture that `train --plot` draws."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitd.model.features.batches import Texts
from logitd.model.logistic import probabilities_of
from logitd.terminal import printable
from logitd.training.curves import Curves
from logitd.training.fields import Field, scores_of
from logitd.training.report import Report

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#777777"
STYLE: Any = {"axes.spines.top": False, "axes.spines.right": False, "axes.titlelocation": "left"}
GRID = 150


def draw(report: Report, path: Path) -> None:
    curves = report.run.curves or Curves()
    fields = list(report.fields.values)
    planar = len(fields) == 2 and all(field.category is None for field in fields)
    with rc_context(STYLE):
        figure = Figure(figsize=(10, 7.5) if planar else (13, 4), dpi=110, layout="constrained")
        panels = figure.subplots(*((2, 2) if planar else (1, 3))).ravel()
        (_likelihood if report.plan.passes > 1 else _loss)(panels[0], report, curves)
        _alpha(panels[1], curves)
        _calibration(panels[2], report)
        if planar:
            _boundary(panels[3], report, *fields)
        title = f"{printable(report.source.path.name)[:70]}, rule {report.plan.settings.rule}"
        figure.suptitle(title, fontweight="bold", parse_math=False)
        figure.savefig(path)


def _likelihood(axes: Axes, report: Report, curves: Curves) -> None:
    axes.plot(np.arange(report.plan.passes) + 1, curves.log_likelihoods, color=BLUE)
    axes.set(title="Log-likelihood of the file", xlabel="pass")
    if min(curves.log_likelihoods) < 20 * max(curves.log_likelihoods):
        axes.set_yscale("symlog")
        axes.set_ylim(2 * min(curves.log_likelihoods), max(curves.log_likelihoods) / 2)


def _loss(axes: Axes, report: Report, curves: Curves) -> None:
    counts, losses, _ = curves.points()
    axes.semilogx(counts, losses, color=BLUE, label="mean so far")
    assert report.fit
    axes.axhline(report.fit.quality.baseline_log_loss, color=GREY, linestyle=":", label="baseline")
    axes.set(title="Log loss before learning", xlabel="samples", ylim=0)
    axes.legend(frameon=False)


def _alpha(axes: Axes, curves: Curves) -> None:
    counts, _, alphas = curves.points()
    axes.loglog(counts, alphas, color=BLUE)
    axes.set(title="Alpha", xlabel="samples")


def _calibration(axes: Axes, report: Report) -> None:
    """Samples in groups of about equal weight, from the most honest scores there are."""
    unseen, is_long = report.run.unseen, report.source.count >= 10 * report.plan.lag_scored
    if report.tests:
        result, source = report.tests[0], "on the test"
    elif unseen and report.plan.passes == 1 and is_long and not report.has_label_runs:
        result, source = unseen, "before learning"
    else:
        assert report.fit
        result, source = report.fit, "on the file"
    scores, negatives, positives = result.histogram
    weights = negatives + positives
    count = int(np.clip(result.quality.samples // 15, 2, 15))
    groups = (
        (count * (weights.cumsum() - weights / 2) / weights.sum()).astype(int).clip(max=count - 1)
    )
    total, predicted, observed = (
        np.bincount(groups, sums)
        for sums in (weights, weights * probabilities_of(scores), positives)
    )
    used = total > 0
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
    axes.plot(predicted[used] / total[used], observed[used] / total[used], "o-", color=BLUE)
    axes.set(title=f"Calibration {source}", xlabel="predicted", ylabel="observed share of 1s")


def _boundary(axes: Axes, report: Report, across: Field, up: Field) -> None:
    model, rows = report.run.model, report.fields.rows
    x, y = (np.array([row.get(field, np.nan) for row in rows]) for field in (across, up))
    samples = model.read_samples(Texts.of(report.source.examples))
    for label, colour, marker in ((0, BLUE, "o"), (1, ORANGE, "s")):
        shown = (samples.labels == label) & (samples.faults == 0)
        size = 18 if len(rows) < 500 else 4
        axes.scatter(x[shown], y[shown], size, colour, marker=marker, label=f"label {label}")
    xs, ys = np.linspace(*axes.get_xlim(), GRID), np.linspace(*axes.get_ylim(), GRID)
    grid = [across.row(x) | up.row(y) for y in ys.tolist() for x in xs.tolist()]
    probabilities = probabilities_of(scores_of(model, grid)).reshape(GRID, GRID)
    axes.contour(xs, ys, probabilities, [report.plan.threshold], colors="black")
    axes.set_title("Decision boundary")
    for set_label, field in ((axes.set_xlabel, across), (axes.set_ylabel, up)):
        name = printable(field.path)[:70]
        set_label(f"column {name}" if name.isdecimal() else name, parse_math=False)
    axes.legend()
