import pytest

from logitd.errors import DamagedStateError, LogitdError
from logitd.state.envelope import seal, unseal

SEALED = bytes(seal(["some", "state"]))


def test_round_trip():
    assert unseal(SEALED, list[str]) == ["some", "state"]


def test_every_truncation_is_noticed():
    for length in range(len(SEALED)):
        with pytest.raises(DamagedStateError):
            unseal(SEALED[:length], list[str])


def test_every_flipped_bit_is_noticed():
    for bit in range(8 * len(SEALED)):
        damaged = bytearray(SEALED)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(LogitdError):
            unseal(damaged, list[str])
