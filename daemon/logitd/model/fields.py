"""Where a message keeps its label and features, and what is made of each field.

A field is named by its dotted path. Its *role* is a set of bits: a treatment, which the fields
inside it inherit; a bit for each fact that it states; and a bit that crosses know it by.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import get_origin

from logitd.errors import require

IGNORED, PLAIN, CATEGORY, NUMBER, TEXT = range(5)
TREATMENT = 7
FEATURES, LABEL, WEIGHT, ID, TIME = (8 << bit for bit in range(5))
FACTS = FEATURES | LABEL | WEIGHT | ID | TIME
BRANCH = 256  # some field inside it has a role of its own
OPTIONAL_ID = 512  # as `ID`, but only its presence matters, and no value is an error
FIRST_CROSSED, MOST_CROSSED = 1024, 50
INHERITED = ~(FACTS | BRANCH)

WHOLE = "."
Path = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class FieldSettings:
    """The single fields are paths in a message, and the lists are paths in its features."""

    features_field: str = "features"
    label_field: str = "label"
    weight_field: str | None = None
    id_field: str = "id"
    time_field: str | None = None
    use_fields: tuple[str, ...] = ()
    ignore_fields: tuple[str, ...] = ()
    category_fields: tuple[str, ...] = ()
    number_fields: tuple[str, ...] = ()
    text_fields: tuple[str, ...] = ()
    crosses: tuple[str, ...] = ()
    positive_labels: tuple[str, ...] = ()
    negative_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in (f.name for f in fields(FieldSettings) if get_origin(f.type) is tuple):
            require(not isinstance(words := getattr(self, name), str), f"{name} must be a list")
            if name == "crosses":
                words = ("*".join(sorted(map(str.strip, cross.split("*")))) for cross in words)
            object.__setattr__(self, name, tuple(sorted({*map(str, words)})))
        both = {*map(str.lower, self.positive_labels)} & {*map(str.lower, self.negative_labels)}
        require(not both, f"{', '.join(both)} cannot be both a positive and a negative label")
        for cross in self.crosses:
            factors = cross.split("*")
            require(1 < len(factors) == len({*factors}), f"{cross!r} must be like 'site*ad'")
        require(
            len(self.crossed()) <= MOST_CROSSED, f"at most {MOST_CROSSED} fields can be crossed"
        )
        self.feature_roles()

    @property
    def has_standard_form(self) -> bool:
        form = self.features_field, self.label_field, self.weight_field or "weight"
        return form == ("features", "label", "weight")

    @property
    def features_path(self) -> Path:
        return () if self.features_field == WHOLE else path_of(self.features_field)

    def facts(self) -> dict[Path, int]:
        """An event of your own has no weight unless you name it, as "weight" may be a feature."""
        weight = self.weight_field or ("weight" if self.features_field == "features" else None)
        names = {LABEL: self.label_field, WEIGHT: weight, ID: self.id_field, TIME: self.time_field}
        facts = by_path(names)
        for path in facts:
            holds_features = self.features_path[: len(path)] == path
            require(not holds_features, f"{'.'.join(path)} cannot hold the features as well")
        return facts

    def crossed(self) -> dict[str, int]:
        """Each field in a cross, with its bit."""
        names = sorted({name for cross in self.crosses for name in cross.split("*")})
        return {name: FIRST_CROSSED << number for number, name in enumerate(names)}

    def feature_roles(self) -> dict[Path, int]:
        """By path in the features. Facts that lie among them are ignored."""
        start = len(self.features_path)
        facts = [path[start:] for path in self.facts() if path[:start] == self.features_path]
        treatments = dict.fromkeys([*facts, *map(path_of, self.ignore_fields)], IGNORED)
        lists = {CATEGORY: self.category_fields, NUMBER: self.number_fields, TEXT: self.text_fields}
        for treatment, names in lists.items():
            for name in names:
                settled = treatments.setdefault(path_of(name), treatment)
                require(settled == treatment, f"the field {name} is given two meanings")
        crossed = {path_of(name): bit for name, bit in self.crossed().items()}
        used = {*map(path_of, self.use_fields), *crossed}

        roles: dict[Path, int] = {(): IGNORED if self.use_fields else PLAIN}
        for path in sorted({*treatments, *used}):
            above = role_in(roles, path)
            treatment = treatments.get(path, above & TREATMENT or PLAIN)
            is_barred = treatment == IGNORED or any(path[: len(fact)] == fact for fact in facts)
            is_wanted = treatment != IGNORED or path in used
            require(not (is_barred and is_wanted), f"the field {'.'.join(path)} is not a feature")
            roles[path] = above & ~TREATMENT | treatment | crossed.get(path, 0)
        return roles


def path_of(name: str) -> Path:
    require(name not in ("", WHOLE), f"{name!r} is not the path of a field")
    return tuple(name.split("."))


def by_path(names: Mapping[int, str | None]) -> dict[Path, int]:
    named = [(path_of(name), fact) for fact, name in names.items() if name is not None]
    require(len(dict(named)) == len(named), "label, weight, id and time need a field each")
    return dict(named)


def role_in(roles: Mapping[Path, int], path: Path) -> int:
    """Its own, or else what it inherits."""
    nearest = next(prefix for prefix in _prefixes(path) if prefix in roles)
    return roles[nearest] if nearest == path else roles[nearest] & INHERITED


def with_branches(roles: Mapping[Path, int]) -> dict[Path, int]:
    """The same roles, and those of all the fields that lead to them."""
    branches = {prefix for path in roles for prefix in _prefixes(path) if prefix != path}
    return {**roles, **{path: role_in(roles, path) | BRANCH for path in branches}}


def _prefixes(path: Path) -> Iterable[Path]:
    return (path[:length] for length in range(len(path), -1, -1))
