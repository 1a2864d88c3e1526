"""What a user can say about a file, where its contents leave room for doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from logitd.errors import BadFileError
from logitd.model.fields import FieldSettings

MISSING = ("", "?", "NA")


@dataclass(frozen=True)
class FileOptions:
    label: str | None = None
    weight: str | None = None
    categories: Sequence[str] = ()
    ignored: Sequence[str] = ()
    missing: Sequence[str] = ()
    header: bool | None = None
    decimal_comma: bool | None = None
    labelled: bool = True  # False for rows to predict, whose last column may be a feature
    kinds: Mapping[str, int] = field(default_factory=dict)  # as another file had them
    form: FieldSettings = field(default_factory=FieldSettings)  # of the messages to be made

    def label_among(self, names: Sequence[str]) -> str | None:
        """Also checks that every column named here exists."""
        for name in (self.label, self.weight, *self.categories, *self.ignored):
            if name is not None and name not in names:
                raise BadFileError(f"there is no column {name!r} among {list(names[:30])}")
        named = [name for name in names if name.lower() == self.form.label_field.lower()]
        others = [name for name in names if name not in (self.weight, *self.ignored)]
        return next(filter(None, [self.label, *named, *others[-1:] * self.labelled]), None)
