"""Some consecutive rows of a file."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from logitd.model.arrays import Integers
from logitd.model.features.batches import Texts
from logitd.model.features.faults import Fault

CHUNK_BYTES = 2**20
LABEL_ADVICE = "; choose the column with --label, or set the spellings (--positive, --negative)"


class Chunk(NamedTuple):
    texts: Texts
    unit: str  # what `numbers` count: lines of the file, or rows of its table
    numbers: Integers
    share_read: float | None = None  # of the file, with this chunk
    columns: Mapping[str, int] = MappingProxyType({})  # a table's features, with their kinds

    def place(self, index: int) -> str:
        return f"{self.unit} {self.numbers[index]:,}"

    def describe(self, index: int, fault: int) -> str:
        text = self.texts.message(index).decode(errors="backslashreplace")
        shown = text if len(text) < 200 else f"{text[:100]} ... {text[-100:]}"
        advice = LABEL_ADVICE if fault == Fault.BAD_LABEL else ""
        return f"{self.place(index)}: {Fault(fault).explanation}, in {shown!r}{advice}"
