"""The blocking client."""

from collections.abc import Iterable
from typing import Any, Self

from logitd_client.connection import Connection
from logitd_client.messages import Label, Prediction, Predictions, RequestId, Sample
from logitd_client.session import (
    TIMEOUT_SECONDS,
    Session,
    request_for_many,
    request_for_one,
    result_of,
)


class Client:
    """Sends samples and asks for predictions. Threads may share one.

    It connects on first use, and raises `ConnectionError` then if Kafka cannot be reached.
    Further keywords are the fields of `Connection`, such as `samples_topic`.
    """

    def __init__(
        self,
        kafka: str = Connection.kafka,
        model: str = Connection.model,
        *,
        timeout: float = TIMEOUT_SECONDS,
        **settings: Any,
    ) -> None:
        self._session = Session(Connection(kafka=kafka, model=model, **settings), timeout)

    def learn(self, features: Any, label: Any, weight: float | None = None) -> None:
        """Queue a sample. `flush` and `close` wait until Kafka has it."""
        self._session.send("samples", Sample(features, label, weight))

    def label(self, id: str | int, label: Any) -> None:
        """Queue the label of an earlier request or event, for a model that joins them."""
        self._session.send("labels", Label(id, label))

    def predict(
        self,
        features: Any,
        *,
        id: RequestId = None,
        join: bool = True,
        explain: bool = False,
        timeout: float | None = None,
    ) -> Prediction:
        """Block until the reply comes. Raises `ReplyError` or `TimeoutError`.

        A label can name the reply's `id`, which is made up unless you give one.
        """
        request = request_for_one(features, id, join, explain)
        return result_of(self._session.submit(request, timeout).wait(), Prediction)

    def predict_many(
        self,
        rows: Iterable[Any],
        *,
        ids: Iterable[RequestId] | None = None,
        explain: bool = False,
        timeout: float | None = None,
    ) -> Predictions:
        """Like `predict`, for many rows in one request, all answered from one version."""
        request = request_for_many(rows, ids, explain)
        return result_of(self._session.submit(request, timeout).wait(), Predictions)

    def flush(self) -> None:
        """Block until Kafka has every sample and label sent so far. Raises `DeliveryError`."""
        self._session.flush()

    def close(self) -> None:
        """Flush and disconnect."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
