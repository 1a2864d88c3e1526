"""The fields that some messages have, and which of them look like mistakes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from logitd.doctor.finding import Finding
from logitd.model.features.batches import Samples
from logitd.model.features.keys import FIELD_NAME, OF_A_CROSS
from logitd.model.features.names import named_values
from logitd.model.fields import PLAIN, TEXT, TREATMENT, FieldSettings, role_in

MOST_SHOWN = 50
ENOUGH = 50  # values, to tell what a field is like

Field = tuple[str, str]  # its name and its type


class Census:
    def __init__(self, settings: FieldSettings) -> None:
        self.settings = settings
        self._roles = settings.feature_roles()
        self._messages = 0
        self._counts: Counter[Field] = Counter()
        self._values: defaultdict[Field, set[float]] = defaultdict(set)
        self._strings: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, rows: Sequence[bytes], samples: Samples) -> None:
        """`samples` is what the features in `rows` were read into."""
        for index, row in enumerate(rows):
            if row and not samples.faults[index]:
                self._add(row, samples.between(index, index + 1).compact())

    def findings(self) -> Iterator[Finding]:
        for field, count in self._counts.most_common(MOST_SHOWN):
            (name, kind), different = field, len(self._values[field])
            share = f"in {count / self._messages:.0%} of them"
            yield Finding("ok", f"  {name}: {kind}, {share}; different values: {different}")
            if kind == "category" and count >= ENOUGH and self._treatment(name) == PLAIN:
                yield from _check_strings(name, self._strings[name])
        if len(self._counts) > MOST_SHOWN:
            yield Finding("ok", f"  and {len(self._counts) - MOST_SHOWN:,} rarer fields")
        found = {f"{name}." for name, _ in self._counts}
        for path, role in self._roles.items() if self._messages else ():
            name = ".".join(path)
            if (
                path
                and role & TREATMENT
                and not any(other.startswith(f"{name}.") for other in found)
            ):
                fix = "check its spelling; its path starts inside the features"
                yield Finding("warning", f"no message has the field {name}", fix)

    def unknown_to(self, learned: "Census") -> Iterator[Finding]:
        for (name, kind), count in self._counts.most_common(MOST_SHOWN):
            if (
                learned._messages
                and (name, kind) not in learned._counts
                and 10 * count > self._messages
            ):
                text = f"requests have the {kind} {name}, which the latest samples lack"
                yield Finding("warning", text, "give it the same name and type in both")

    def _add(self, features: bytes, sample: Samples) -> None:
        named = named_values(features, self.settings, {*(sample.fields & FIELD_NAME).tolist()})
        present = set()
        for key, value, field in zip(
            sample.keys.tolist(), sample.values.tolist(), sample.fields.tolist(), strict=True
        ):
            name, kind = named[field & FIELD_NAME][0], "number" if key & 1 else "category"
            kind = (
                "cross" if field & OF_A_CROSS else "text" if self._treatment(name) == TEXT else kind
            )
            present.add((name, kind))
            self._values[name, kind].add(value if kind == "number" else key)
        self._counts.update(sorted(present))
        self._messages += 1
        for name, value in named.values():
            if isinstance(value, str):
                self._strings[name].append(value)

    def _treatment(self, name: str) -> int:
        return role_in(self._roles, tuple(name.split("."))) & TREATMENT


def _check_strings(name: str, values: list[str]) -> Iterator[Finding]:
    if 2 * len({*values}) <= max(len(values), ENOUGH):
        return
    if all(re.fullmatch(r"-?\d*\.\d+|-?\d+|", v) for v in values) and "." in "".join(values):
        yield Finding("warning", f"{name} has numbers in strings", "add it to number_fields")
    elif sum(value.count(" ") for value in values) > 2 * len(values):
        yield Finding(
            "warning", f"{name} looks like text, but is one category", "add it to text_fields"
        )
