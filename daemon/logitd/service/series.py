"""The kinds of Prometheus series that the metrics are made of."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from logitd.model.figures import Quality

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Series:
    """Makes series that carry the model's name, each visible from the start."""

    def __init__(self, model: str) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.model = model

    def one(self, kind: Any, name: str, meaning: str, **options: Any) -> Any:
        family = kind(f"logitd_{name}", meaning, ["model"], registry=self.registry, **options)
        return family.labels(self.model)

    def counters(
        self, name: str, meaning: str, label: str, values: Iterable[str]
    ) -> dict[str, Any]:
        family = Counter(f"logitd_{name}", meaning, ["model", label], registry=self.registry)
        return {value: family.labels(self.model, value) for value in values}


class Latencies(Collector):
    """A histogram that takes many values at once. The library's takes a microsecond for each."""

    def __init__(self, series: Series, name: str, meaning: str) -> None:
        self._family = partial(HistogramMetricFamily, f"logitd_{name}", meaning, labels=["model"])
        self._model = series.model
        self._counts = [0] * (len(SECONDS) + 1)
        self._sum = 0.0
        series.registry.register(self)

    def observe(self, seconds: list[float]) -> None:
        for value in seconds:
            self._counts[bisect_left(SECONDS, value)] += 1
        self._sum += max(sum(seconds), 0)

    def collect(self) -> Iterable[Metric]:
        family, bounds = self._family(), [*map(str, map(float, SECONDS)), "+Inf"]
        buckets = zip(bounds, accumulate(self._counts.copy()), strict=True)
        family.add_metric([self._model], list(buckets), self._sum)
        return [family]


class QualityGauges:
    def __init__(self, series: Series, gauges: dict[str, tuple[str, str]]) -> None:
        """`gauges` has a name and a meaning for some fields of `Quality`."""
        self._gauges = {field: series.one(Gauge, *gauge) for field, gauge in gauges.items()}
        self.show(None)

    def show(self, quality: Quality | None) -> None:
        for field, gauge in self._gauges.items():
            value = getattr(quality, field, None)
            gauge.set(math.nan if value is None else value)
