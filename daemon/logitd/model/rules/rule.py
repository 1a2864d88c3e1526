"""What every rule provides.

A rule skips samples of weight 0, and changes nothing when it scores. It also scores each sample
before learning it, with the model as it stood at the last multiple of `horizon` samples: a
prediction is made some time before its label is known, and a fresher score would flatter.
"""

from typing import Any, NamedTuple, Protocol

from logitd.model.arrays import Floats
from logitd.model.features.batches import Samples
from logitd.model.figures import TableUsage
from logitd.model.table import Table


class Steps(NamedTuple):
    """For each sample, its score before it was learned and the mean alpha applied to it."""

    scores: Floats
    alphas: Floats


class Rule(Protocol):
    tables: dict[str, Table]
    state: Any  # the argument of its module's kernels; replaced whenever a table is resized

    def refresh_state(self) -> None:
        """Rebuild `state` from `tables`."""

    def get_table_usage(self) -> TableUsage: ...

    def learn(self, samples: Samples) -> Steps: ...

    def score(self, samples: Samples) -> Floats: ...

    def explain(self, parts: Samples) -> Floats:
        """What each part adds to the score of them all. The first is empty, for the intercept."""
