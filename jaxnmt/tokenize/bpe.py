"""Byte-pair encoding (Sennrich et al. 2016) through subword-nmt, in its file format."""

import dataclasses
import functools
import heapq
import logging
import random
import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_raw_lines, write_lines

log = logging.getLogger(__name__)

_HEADER = "#version: 0.2"
_WORD_END = "</w>"


@dataclasses.dataclass(frozen=True)
class Codes:
    """Merges in order. Without a header, the end of a word is a separate symbol."""

    merges: tuple[tuple[str, str], ...]
    has_header: bool = True

    @classmethod
    def learn(cls, counts: Mapping[str, int], merges: int) -> "Codes":
        """Learns up to `merges` merges from the counts of words."""
        return cls(tuple(islice(_merges(counts), merges)))

    @classmethod
    def read(cls, path: Path, *, warn: bool = True) -> "Codes":
        """Reads a codes file of subword-nmt's. With `warn`, it warns of a missing header."""
        raw = read_raw_lines(path, hint="Save it as UTF-8.")
        lines = [(number, line.strip(" \t")) for number, line in enumerate(raw, 1) if line.strip()]
        if not lines:
            raise UserError(f"{path} is empty. Give a codes file written by subword-nmt.")
        number, first = lines[0]
        header = re.fullmatch(r"#\s*version:\s*(.*)", first, re.IGNORECASE)
        if header and header[1] not in ("0.1", "0.2"):
            raise UserError(f"{path}, line {number}: only codes of version 0.1 or 0.2 are known.")
        merges = []
        for number, line in lines[1:] if header else lines:
            match re.split("[ \t]+", line):
                case [left, right]:
                    merges.append((left, right))
                case columns:
                    raise UserError(
                        f"{path}, line {number}: a merge has 2 columns, not {len(columns)}. If a "
                        "third holds counts, as fastBPE writes, drop it: cut -d' ' -f1,2."
                    )
        if not header and len(merges) > 1 and all(right.isdecimal() for _, right in merges):
            raise UserError(f"{path} holds words and counts. Give the codes, not the vocabulary.")
        if warn and not header:
            log.warning("%s has no `%s` header, so it is taken as the old format.", path, _HEADER)
        return cls(tuple(merges), has_header=header is not None and header[1] == "0.2")

    def write(self, path: Path) -> None:
        """Writes the merges in subword-nmt's format."""
        header = [_HEADER] if self.has_header else []
        write_lines(path, header + [" ".join(pair) for pair in self.merges])

    @functools.cached_property
    def _ranks(self) -> dict[tuple[str, str], int]:
        return {pair: rank for rank, pair in reversed(list(enumerate(self.merges)))}

    @functools.cached_property
    def _halves(self) -> dict[str, tuple[str, str]]:
        return {left + right: (left, right) for left, right in reversed(self.merges)}

    def split(self, token: str) -> list[str]:
        """Returns the token's pieces, after every merge that applies."""
        from subword_nmt.apply_bpe import encode

        version = (0, 2) if self.has_header else (0, 1)
        # The fresh cache is a way to switch off subword-nmt's, which has no bound.
        pieces = list(encode(token, self._ranks, None, None, "@@", version, {}))
        return pieces if "".join(pieces) == token else list(token)  # A token may hold "</w>".

    def sample(self, token: str, dropout: float, rng: random.Random) -> list[str]:
        """Returns the token's pieces under Provilkov et al. (2020)'s BPE-dropout.

        At each step, each merge is passed over with probability `dropout`.
        """
        end = [token[-1] + _WORD_END] if self.has_header else [token[-1], _WORD_END]
        pieces, ranks = [*token[:-1], *end], self._ranks
        while possible := [
            (ranks[pair], place)
            for place, pair in enumerate(pairwise(pieces))
            if pair in ranks and rng.random() >= dropout
        ]:
            _, place = min(possible)
            pieces[place : place + 2] = [pieces[place] + pieces[place + 1]]
        return list(filter(None, [*pieces[:-1], pieces[-1].removesuffix(_WORD_END)]))

    def unmerge(self, piece: str, *, final: bool) -> list[str]:
        """Returns the two pieces that made this one, or its characters if no merge did."""
        left, _ = self._halves.get(piece + _WORD_END if final else piece, ("", ""))
        return [left, piece[len(left) :]] if 0 < len(left) < len(piece) else list(piece)


class _HighestFirst(tuple[int, tuple[str, str]]):
    __lt__ = tuple.__gt__


def _merges(counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Yields subword-nmt's merges, but from a heap where it scans the pairs for each one."""
    from subword_nmt import learn_bpe

    words = [((*word[:-1], word[-1] + _WORD_END), n) for word, n in counts.items() if word]
    totals, places = learn_bpe.get_pair_statistics(words)
    # An entry's count may be too high, and is corrected when it comes to the top.
    heap = [_HighestFirst((total, pair)) for pair, total in totals.items()]
    heapq.heapify(heap)
    while heap and heap[0][0] > 1:
        total, best = heapq.heappop(heap)
        if total != totals[best]:
            heapq.heappush(heap, _HighestFirst((totals[best], best)))
            continue
        yield best
        changes = learn_bpe.replace_pair(best, words, places)
        learn_bpe.update_pair_statistics(best, changes, totals, places)
        totals[best] = 0  # subword-nmt's loop does the same, and its codes are the reference.
        merged = "".join(best)
        for pair in {x for _, word, _, _ in changes for x in pairwise(word) if merged in x}:
            heapq.heappush(heap, _HighestFirst((totals[pair], pair)))
