"""Keeps compiled kernels on disk. A folder that cannot be written is only read."""

import hashlib
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numba
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    UserProvidedCacheLocator,
)
from numba.core.runtime import rtsys
from platformdirs import user_cache_path


def _cache_folder() -> Path:
    """Named for all kernel sources at once: Numba only watches the file of the kernel itself."""
    digest = hashlib.sha256(repr((numba.__version__, numba.config.BOUNDSCHECK)).encode())
    package = Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py")):
        source, has_constants = (
            path.read_bytes(),
            path.relative_to(package).parts[0] in ("join", "model"),
        )
        if has_constants or b"@kernel" in source or b"@entry" in source:
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("logitd")
    return Path(root) / f"kernels-{digest.hexdigest()[:12]}"


_FOLDER = _cache_folder()
_DIGEST_BYTES = hashlib.sha256().digest_size


class _Locator(UserProvidedCacheLocator):  # type: ignore[misc]
    @classmethod
    def from_function(cls, function: Any, file: str) -> Self:
        locator = cls(function, file)
        locator._cache_path = str(_FOLDER / function.__module__)
        return locator

    def get_source_stamp(self) -> int:
        """The folder's name covers the sources. Their times change when an image is packed."""
        return 0


class _Files(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _ChecksummedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Prefixes index and data files with a SHA-256 digest, and treats a mismatch as a cache miss.

    Numba would unpickle a truncated file, or execute corrupt machine code. After a miss the kernel
    is recompiled, and saving it replaces the file.
    """

    def load(self, key: Any) -> Any:
        # A rebuilt index reuses file names, so a data file may hold another signature's code.
        stored_key, compiled = super().load(key) or (None, None)
        return compiled if stored_key == key else None

    def save(self, key: Any, compiled: Any) -> None:
        super().save(key, (key, compiled))

    def _load_index(self) -> Any:
        return self._load_data(self._index_name) or {}

    def _save_index(self, overloads: Any) -> None:
        self._save_data(self._index_name, overloads)

    def _load_data(self, name: str) -> Any:
        with suppress(OSError):
            content = Path(self._data_path(name)).read_bytes()
            digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == _compute_digest(name, payload):
                return pickle.loads(payload)
        return None

    def _save_data(self, name: str, value: Any) -> None:
        payload = self._dump(value)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(_compute_digest(name, payload) + payload)


def _compute_digest(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()


class KernelCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _ChecksummedCacheFile(self.cache_path, self._impl.filename_base, 0)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import its whole compiler, which takes half a second."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
