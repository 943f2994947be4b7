"""How a Transformer is told where its tokens stand. Each is a table, made with NumPy."""

import numpy as np
from jaxtyping import Float, Int


def sinusoids(positions: int, size: int) -> Float[np.ndarray, "positions size"]:
    """Returns Vaswani et al.'s position encodings, Section 3.5, with sines before cosines."""
    return _waves(np.arange(positions), np.arange(0, size, 2) / size)


def fairseq_sinusoids(positions: int, size: int) -> Float[np.ndarray, "positions size"]:
    """Returns fairseq's, which count from 2, and whose last wave is 10,000 times the first."""
    return _waves(np.arange(positions) + 2, np.linspace(0, 1, size // 2))


def distance_buckets(distances: int, buckets: int, max_distance: int) -> Int[np.ndarray, "n"]:
    """Returns the bucket of each distance from 0 up, as in Raffel et al. (2020), Section 2.1.

    Half of the buckets hold one distance each. The others widen geometrically to `max_distance`.
    """
    distance, exact = np.arange(distances), buckets // 2
    # In base 2 the usual boundaries, at 16, 32 and 64, are not moved by rounding.
    share = np.log2(np.maximum(distance, exact) / exact) / np.log2(max_distance / exact)
    return (
        (np.minimum(distance, exact) + share * (buckets - exact)).astype(int).clip(max=buckets - 1)
    )


def _waves(positions: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    angles = positions[:, None] / 10_000**exponents
    return np.concatenate([np.sin(angles), np.cos(angles)], -1, dtype=np.float32)
