"""What `train` found, for people and as JSON."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from logitd.state.progress import Progress
from logitd.terminal import printable
from logitd.training.fields import Fields
from logitd.training.scoring import Result
from logitd.training.source import Source
from logitd.training.trainer import Plan, Run

STRONGEST = 10
MOST_WEIGHTS_SHOWN = 30


@dataclass(frozen=True)
class Report:
    """Describes the first run. Each repeat adds a result to `tests`."""

    plan: Plan
    source: Source
    fields: Fields
    run: Run
    fit: Result | None  # of the final weights on the file
    tests: list[Result]

    @property
    def has_label_runs(self) -> bool:
        """Whether rows that are grouped by label were learned one at a time, in that order."""
        is_sequential = self.plan.settings.rule != "batch" and not self.run.is_shuffled
        return is_sequential and self.source.label_order.is_grouped

    def get_order_notice(self) -> str | None:
        if self.has_label_runs:
            return (
                "The rows are sorted or grouped by label, and were learned in that order. The "
                "scores before learning reward repeating the last label, and do not measure the "
                "model, which is biased towards the last rows. Use --shuffle."
            )
        if self.run.is_shuffled and self.source.label_order.is_grouped:
            return (
                "The rows are sorted or grouped by label, and were shuffled. "
                "--no-shuffle keeps their order."
            )
        return None

    def save(self, path: Path) -> None:
        from logitd.api.storing import save  # late, for it brings Redis's client along

        progress = Progress(samples_learned=self.source.count * self.plan.passes)
        unseen = None if self.has_label_runs else self.run.unseen
        save(path, self.run.model, progress, unseen.quality if unseen else None)

    def as_json(self) -> str:
        unseen, errors = self.run.unseen, self._test_errors()
        facts = {
            "rule": self.plan.settings.rule,
            "passes": self.plan.passes,
            "samples": self.source.count,
            "unlabelled": self.source.unlabelled,
            "grouped_by_label": self.source.label_order.is_grouped,
            "shuffled": self.run.is_shuffled,
            "error_rate": unseen and unseen.quality.error_rate,
            "log_loss": unseen and unseen.quality.log_loss,
            "log_likelihood": self.fit and self.fit.log_likelihood,
            "weights": list(self._weights().values()) or None,
            "weight_names": list(self._weights()) or None,
            "test_error": fmean(errors) if errors else None,
            "test_errors": errors,
            "unseen": unseen and _figures(unseen),
            "fit": self.fit and _figures(self.fit),
            "test": _figures(self.tests[0]) if self.tests else None,
            "strongest": dict(self.fields.strongest(self.run.model, STRONGEST)),
        }
        return msgspec.json.encode(facts).decode()

    def print(self) -> None:
        console, plan = Console(highlight=False), self.plan
        passes = "one pass" if plan.passes == 1 else f"{plan.passes:,} passes"
        console.print(
            f"Learned {self.source.count:,} samples: rule {plan.settings.rule}, {passes}."
        )
        if self.source.unlabelled:
            console.print(f"Dropped {self.source.unlabelled:,} rows without a label.")
        if notice := self.get_order_notice():
            console.print(notice, soft_wrap=True)
        console.print("", self._results())
        if self.fit:
            console.print(f"\nLog-likelihood on the file: {self.fit.log_likelihood:.6f}")
        if len(errors := self._test_errors()) > 1:
            spread = f"from {min(errors):.3f} to {max(errors):.3f}"
            console.print(f"Test error over {len(errors)} runs: {fmean(errors):.3f}, {spread}")
        if 0 < len(weights := self._weights()) <= MOST_WEIGHTS_SHOWN:
            console.print("", _listing("Feature", "weight", weights, "+.8f"))
        elif strongest := dict(self.fields.strongest(self.run.model, STRONGEST)):
            console.print("", _listing("Strongest features", "log-odds", strongest, "+.2f"))

    def _results(self) -> Table:
        results = {
            f"before learning\n(lag {self.plan.lag_scored:,})": self.run.unseen,
            "final model\non the file": self.fit,
            "final model\non the test": next(iter(self.tests), None),
        }
        columns = {title: _figures(result) for title, result in results.items() if result}
        table = _table("", *columns)
        for name, title in _TITLES.items():
            table.add_row(title, *(_show(figures[name]) for figures in columns.values()))
        return table

    def _test_errors(self) -> list[float]:
        return [result.quality.error_rate for result in self.tests]

    def _weights(self) -> dict[str, float]:
        return {} if self.plan.settings.rule == "auto" else self.fields.weights(self.run.model)


_TITLES = {
    "error_rate": "error rate",
    "baseline_error_rate": "  baseline",
    "log_loss": "log loss",
    "baseline_log_loss": "  baseline",
    "auc": "AUC",
    "true_positives": "true positives",
    "false_positives": "false positives",
    "true_negatives": "true negatives",
    "false_negatives": "false negatives",
}


def _figures(result: Result) -> dict[str, Any]:
    both = msgspec.structs.asdict(result.quality) | msgspec.structs.asdict(result.totals)
    return {name: both[name] for name in _TITLES}


def _show(value: float | None) -> str:
    return "-" if value is None else format(value, "," if isinstance(value, int) else ".4f")


def _table(first: str, *others: str) -> Table:
    table = Table(first, box=None, pad_edge=False)
    for title in others:
        table.add_column(title, justify="right")
    return table


def _listing(what: str, unit: str, values: dict[str, float], form: str) -> Table:
    table = _table(what, unit)
    for name, value in values.items():
        table.add_row(Text(printable(name)[:70]), format(value, form))
    return table
