"""How loss and alpha went over a run, at a bounded number of points."""

import numpy as np

from logitd.model.arrays import Floats
from logitd.model.features.batches import Samples
from logitd.model.rules.rule import Steps
from logitd.training.scoring import losses_of

EDGES = np.unique(np.geomspace(1, 1e12, 1200).astype(np.int64))


class Curves:
    def __init__(self) -> None:
        self.log_likelihoods: list[float] = []  # after each pass
        self._sums = np.zeros((3, len(EDGES)))
        self._count = 0

    def add(self, samples: Samples, steps: Steps) -> None:
        learned = samples.weights > 0
        losses, alphas = losses_of(samples, steps.scores)[learned], steps.alphas[learned]
        spans = np.searchsorted(EDGES, self._count + 1 + np.arange(len(losses)))
        for sums, values in zip(self._sums, (None, losses, alphas), strict=True):
            sums += np.bincount(spans, values, len(EDGES))
        self._count += len(losses)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Samples learned so far, their mean loss, and the latest alpha."""
        counts, losses, alphas = self._sums[:, self._sums[0] > 0]
        return counts.cumsum(), losses.cumsum() / counts.cumsum(), alphas / counts
