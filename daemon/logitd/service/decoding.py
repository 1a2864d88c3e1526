"""Reads a run of messages, by way of a schema registry if one is set."""

import numpy as np

from logitd.broker.records import Messages
from logitd.errors import needs_extra
from logitd.model.features.batches import Stamped, Texts
from logitd.model.features.reader import read_messages
from logitd.model.features.spec import Spec
from logitd.wire.schemas.settings import RegistrySettings


class Decoding:
    def __init__(self, settings: RegistrySettings) -> None:
        self._decoder = None
        if settings.registry:
            with needs_extra("schemas"):
                from logitd.wire.schemas.decoder import Decoder

            self._decoder = Decoder(settings)

    def read(self, messages: Messages, spec: Spec) -> tuple[Texts, Stamped]:
        """Raises `ConnectionError` while the registry is out of reach."""
        texts, faults = messages.texts, messages.faults
        if self._decoder:
            values = ((b"" if m.fault else m.value, m.headers) for m in messages.in_full())
            texts, schema_faults = self._decoder.decode(values)
            faults = np.where(faults, faults, schema_faults)
        stamped = read_messages(texts, spec)
        np.copyto(stamped.samples.faults, faults, where=faults > 0)
        return texts, stamped

    def kinds(self) -> list[str]:
        """Of the schemas that the registry takes."""
        return self._decoder.registry.kinds() if self._decoder else []

    def close(self) -> None:
        if self._decoder:
            self._decoder.registry.close()
