"""The demo's view: a live chart on a terminal, and a line a second anywhere else."""

import math
from collections import deque
from typing import Any, NamedTuple

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from logitd_client import Prediction

CHART_ROWS = 10
CHART_TOP = 0.5
EIGHTHS = " ▁▂▃▄▅▆▇█"


class Moment(NamedTuple):
    seconds: float
    changed: bool  # whether tastes have changed yet
    metrics: dict[str, float]
    features: dict[str, Any]
    bought: int
    prediction: Prediction


class View:
    def __init__(self, console: Console, seconds: float) -> None:
        self._console = console
        self._seconds = seconds
        self._history: list[Moment] = []
        self._latest: deque[Moment] = deque(maxlen=3)

    def add(self, moment: Moment) -> None:
        before = self._history[-1] if self._history else None
        self._history.append(moment)
        if before and int(before.seconds) == int(moment.seconds):
            return
        self._latest.append(moment)
        if self._console.is_terminal:
            return
        if moment.changed and not any(earlier.changed for earlier in list(self._latest)[:-1]):
            print("-- tastes have changed --")
        figures = "  ".join(f"{name} {value}" for name, value in _figures(moment).items())
        probability = moment.prediction.probability
        print(
            f"{moment.seconds:3.0f} s  {figures}  prediction: probability {probability:.2f}",
            flush=True,
        )

    def __rich__(self) -> RenderableType:
        if not (self._history and self._console.is_terminal):
            return ""
        now = self._history[-1]
        figures = Text("   ").join(
            Text.assemble((f"{name} ", "dim"), (value, "bold"))
            for name, value in _figures(now).items()
        )
        story = "Tastes have changed: it learns again" if now.changed else "Learning what sells"
        return Panel(
            Group(figures, "", *self._chart(), "", self._predictions()),
            title=f"logitd · {story}",
            subtitle=f"{now.seconds:.0f} of {self._seconds:g} s · Ctrl-C ends it",
        )

    def _chart(self) -> list[Text]:
        width = max(self._console.width - 10, 10)
        last = len(self._history) - 1
        columns = [
            self._history[min(int(len(self._history) * time / self._history[-1].seconds), last)]
            for time in (self._seconds * column / width for column in range(width))
            if time < self._history[-1].seconds
        ]
        lines = []
        for row in reversed(range(CHART_ROWS)):
            line = Text.assemble((f"{CHART_TOP * (row + 1) / CHART_ROWS:4.0%} ", "dim"))
            for moment in columns:
                rate = moment.metrics["error_rate"]
                height = 0 if math.isnan(rate) else rate / CHART_TOP * CHART_ROWS - row
                block = EIGHTHS[min(max(round(8 * height), 0), 8)]
                line.append(block, "magenta" if moment.changed else "cyan")
            lines.append(line)
        return lines

    def _predictions(self) -> Table:
        table = Table("request", "probability", "bought", "version", box=None, padding=(0, 2, 0, 0))
        for moment in list(self._latest):
            visit = moment.features
            table.add_row(
                f"{visit['product']:<11} {visit['device']:<6} {visit['discount']:3.0%} off",
                f"{moment.prediction.probability:.2f}",
                "yes" if moment.bought else "no",
                str(moment.prediction.version),
            )
        return table


def _figures(moment: Moment) -> dict[str, str]:
    def show(name: str, form: str) -> str:
        value = moment.metrics[name]
        return "-" if math.isnan(value) else format(value, form)

    return {
        "learned": show("samples_learned_total", "6,.0f"),
        "error rate": show("error_rate", "5.1%"),
        "baseline": show("baseline_error_rate", "5.1%"),
        "log loss": show("log_loss", ".3f"),
    }
