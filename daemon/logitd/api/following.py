"""A model that keeps up with the commits, inside your own process."""

import logging
import threading
from collections.abc import Iterable
from typing import Any, Self

from logitd.api.replica import Replica
from logitd.model.arrays import Floats
from logitd.store.commits import Commits
from logitd.store.connection import REDIS_ERRORS, open_redis
from logitd.store.settings import StoreSettings
from logitd_client.messages import Explanation

log = logging.getLogger("logitd")

WAIT_SECONDS = 0.5


class Following:
    """Threads may share one. While `problem` is set, it answers from its last version."""

    def __init__(self, settings: StoreSettings, model: str) -> None:
        try:
            self._redis = open_redis(settings)
            commits = Commits(self._redis, model)
            self._replica = Replica.of(commits)
        except REDIS_ERRORS as error:
            raise ConnectionError(f"cannot use Redis: {error}") from None
        self.problem: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, args=[commits], daemon=True)
        self._thread.start()

    @property
    def version(self) -> int:
        """0 until the model has learned something."""
        return self._replica.version

    def predict_proba(self, rows: Iterable[Any]) -> Floats:
        """All from one version."""
        with self._replica.held() as (model, _):
            return model.predict_proba(rows)

    def explain(self, row: Any) -> Explanation:
        with self._replica.held() as (model, _):
            return model.explain(row)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow(self, commits: Commits) -> None:
        while not self._closing.is_set():
            try:
                self._replica.catch_up(commits, WAIT_SECONDS)
                self.problem = None
            except Exception as error:  # nobody else would hear of it
                if not self.problem:
                    log.warning("cannot follow the model's commits: %r", error)
                self.problem = error
                self._closing.wait(WAIT_SECONDS)
