"""Seeds that depend only on what they are for."""

import zlib


def derive_seed(*parts: object) -> int:
    """A 32-bit seed, the same in every process."""
    return zlib.crc32("/".join(map(str, parts)).encode())
