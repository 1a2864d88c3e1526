"""Why a model gives some features their score."""

import numpy as np

from logitd.model.features.batches import Samples
from logitd.model.features.keys import FIELD_NAME
from logitd.model.features.names import named_values
from logitd.model.rules.rule import Rule
from logitd.model.settings import ModelSettings
from logitd_client.messages import Contribution, Explanation

STRONGEST = 10


def explain(
    rule: Rule,
    settings: ModelSettings,
    features: bytes,
    sample: Samples,
    name_cache: dict[int, str] | None = None,
) -> Explanation:
    """`sample` is what `features` were read into.

    Recovering field names from their hashes costs the most, so calls for similar rows should
    share a `name_cache`.
    """
    sample = sample.compact()
    order = np.argsort(sample.fields & FIELD_NAME, kind="stable")
    fields, starts = np.unique(sample.fields[order] & FIELD_NAME, return_index=True)
    parts = Samples.of_labels(*np.zeros((2, 1 + len(fields))))._replace(
        keys=sample.keys[order],
        values=sample.values[order],
        fields=sample.fields[order],
        bounds=np.array([0, *starts, len(order)], np.int64),
    )
    [score], (intercept, *scores) = rule.score(sample).tolist(), rule.explain(parts).tolist()
    ranked = sorted(zip(fields.tolist(), scores, strict=True), key=lambda pair: -abs(pair[1]))
    parts_shown = {field: part for field, part in ranked[:STRONGEST] if part}
    names = {} if name_cache is None else name_cache
    if not parts_shown.keys() <= names.keys():
        named = named_values(features, settings, {*fields.tolist()})
        names |= {field: name for field, (name, _) in named.items()}
    strongest = [Contribution(names[field], part) for field, part in parts_shown.items()]
    remainder = score - intercept - sum(part.score for part in strongest)
    return Explanation(score, intercept, strongest, remainder)
