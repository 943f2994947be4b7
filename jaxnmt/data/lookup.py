"""Translating with no model, by the nearest training sentence. Any system should beat it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

ORDER = 4  # Characters in an n-gram.
MAX_PAIRS = 200_000  # Of a larger corpus, an even sample is searched.
_BLOCK_LINES = 2048  # Of the corpus, compared with every query at once.
_HASH_BITS = 22
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def nearest(queries: Sequence[str], lines: Sequence[str]) -> list[int | None]:
    """Returns the index of the line nearest to each query, or None if it shares no n-gram with any.

    Nearness is the cosine of their sets of character n-grams, weighted by inverse document
    frequency. Ties go to the first line.
    """
    blocks = [_ngrams(lines[x : x + _BLOCK_LINES]) for x in range(0, len(lines), _BLOCK_LINES)]
    counts = np.bincount(np.concatenate([x.indices for x in blocks]), minlength=1 << _HASH_BITS)
    weights = np.log((len(lines) + 1) / np.maximum(counts, 1)) ** 2
    wanted = _ngrams(queries)
    wanted.data *= weights[wanted.indices]
    by_ngram = wanted.T.tocsr()
    best, found = np.zeros(len(queries)), np.full(len(queries), -1)
    for index, block in enumerate(blocks):
        cosines = (block @ by_ngram).toarray() / np.sqrt(block @ weights)[:, None]
        is_nearer = cosines.max(0) > best
        best = np.maximum(best, cosines.max(0))
        found[is_nearer] = index * _BLOCK_LINES + cosines.argmax(0)[is_nearer]
    return [
        row if row >= 0 and query else None
        for row, query in zip(found.tolist(), queries, strict=True)
    ]


def _ngrams(lines: Sequence[str]) -> csr_array:
    """Returns a row for each line, with a 1 at the hash of each of its n-grams."""
    padded = [f" {line.casefold()} ".ljust(ORDER) for line in lines]
    text = "".join(padded).encode("utf-32-le", "surrogatepass")
    codes = np.frombuffer(text, "<u4").astype(np.uint64)
    rows = np.repeat(np.arange(len(lines)), list(map(len, padded)))
    hashes = np.zeros(len(codes) - ORDER + 1, np.uint64)
    for start in range(ORDER):
        hashes = (hashes + codes[start : start + len(hashes)]) * _MULTIPLIER
    is_inside = rows[: len(hashes)] == rows[ORDER - 1 :]
    places = rows[: len(hashes)][is_inside], hashes[is_inside] >> np.uint64(64 - _HASH_BITS)
    matrix = csr_array((np.ones(is_inside.sum()), places), (len(lines), 1 << _HASH_BITS))
    matrix.data[:] = 1
    return matrix
