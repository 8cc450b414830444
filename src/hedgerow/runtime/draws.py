"""Random draws as hashes of a key and a number, so that no draw depends on which thread makes it."""

import hashlib

from hedgerow.runtime.kernels import inline

_GOLDEN, _FIRST, _SECOND = 0x9E3779B97F4A7C15 - 2**64, 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64


@inline
def mix(key: int, number: int) -> int:
    """A new key from a key and a number: the `number`th output of SplitMix64 seeded with `key`."""
    z = key + (number + 1) * _GOLDEN
    z = (z ^ ((z >> 30) & (2**34 - 1))) * _FIRST
    z = (z ^ ((z >> 27) & (2**37 - 1))) * _SECOND
    return z ^ ((z >> 31) & (2**33 - 1))


@inline
def below(key: int, number: int, limit: int) -> int:
    """A uniform integer from 0 to `limit` - 1, for a limit of at most 2**31."""
    return (((mix(key, number) >> 32) & (2**32 - 1)) * limit) >> 32


def key_for(*numbers: int) -> int:
    """A key for compiled code from a seed and whatever tells this draw from the others."""
    return int.from_bytes(hashlib.blake2b(repr(numbers).encode(), digest_size=8).digest(), "little", signed=True)
