"""The ways to cut a token other than BPE, which Sennrich et al. (2016) compare with it.

Each is stored as a line `#method: NAME [SETTING]`, and then a word and its count on each line.
"""

import dataclasses
import functools
import math
import random
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_raw_lines, write_lines
from jaxnmt.tokenize.bpe import Codes
from jaxnmt.tokenize.languages import base_language
from jaxnmt.tokenize.pieces import SentencePieces

_HEADER = "#method:"


class Splitter(Protocol):
    """A way to cut a token into pieces: BPE's `Codes`, `SentencePieces`, or a class below."""

    def split(self, token: str) -> list[str]:
        """Returns pieces that join into the token."""

    def unmerge(self, piece: str, *, final: bool) -> list[str]:
        """Returns smaller pieces for one that the vocabulary lacks. A `final` one ends a token."""

    def write(self, path: Path) -> None:
        """Writes the splitter to a file that `read_splitter` reads."""


@dataclasses.dataclass(frozen=True)
class Words:
    """Cuts nothing. The other methods differ from it in `split`."""

    setting: str = ""
    counts: Mapping[str, int] = dataclasses.field(default_factory=dict)
    name = "words"

    def split(self, token: str) -> list[str]:
        """Returns the token as one piece."""
        return [token]

    def unmerge(self, piece: str, *, final: bool) -> list[str]:
        """Returns the piece's characters."""
        return list(piece)

    def write(self, path: Path) -> None:
        """Writes the method's name and setting, and then each word with its count."""
        rows = (f"{word} {count}" for word, count in self.counts.items())
        write_lines(path, [f"{_HEADER} {self.name} {self.setting}".rstrip(), *rows])


class Ngrams(Words):
    """Pieces of `setting` characters, from the left. The words in `counts` stay whole."""

    name = "ngrams"

    def split(self, token: str) -> list[str]:
        """Returns the token's character n-grams, or the whole token if it is in `counts`."""
        n = int(self.setting)
        return [token] if token in self.counts else _cut(token, range(n, len(token), n))


class Compounds(Words):
    """Koehn and Knight (2003): the cut whose parts' counts have the highest geometric mean."""

    name = "compounds"
    # As in Moses' splitter. German joins parts with a filler, which stays on the part before it.
    shortest, rarest, fillers = 3, 5, ("", "s", "es")

    @classmethod
    def learn(cls, counts: Mapping[str, int]) -> "Compounds":
        """Returns a splitter whose parts are the lower-cased words seen `rarest` times or more."""
        folded: Counter[str] = Counter()
        for word, count in counts.items():
            folded[word.lower()] += count
        return cls("", {word: n for word, n in folded.most_common() if n >= cls.rarest})

    def split(self, token: str) -> list[str]:
        """Returns the known parts whose counts have the highest geometric mean, or the token."""
        # For each place: from a number of parts to the best sum of log counts, and its cuts.
        best: list[dict[int, tuple[float, list[int]]]] = [{0: (0.0, [])}]
        for end in range(1, len(token) + 1):
            best.append({})
            for start in range(end - self.shortest + 1):
                if best[start] and (count := self._count(token[start:end], end == len(token))):
                    for parts, (total, cuts) in best[start].items():
                        longer = total + math.log(count), [*cuts, end]
                        best[end][parts + 1] = max(best[end].get(parts + 1, longer), longer)
        means = [(total / parts, -parts, cuts) for parts, (total, cuts) in best[-1].items()]
        return _cut(token, max(means)[2][:-1]) if means else [token]

    def _count(self, part: str, is_last: bool) -> int:
        stems = [part.lower().removesuffix(x) for x in (("",) if is_last else self.fillers)]
        return max(self.counts.get(x, 0) if len(x) >= self.shortest else 0 for x in stems)


class Morphs(Words):
    """Morfessor Baseline (Creutz and Lagus 2002), learned on word types. `counts` are morphs'."""

    name = "morfessor"

    @classmethod
    def learn(cls, counts: Mapping[str, int]) -> "Morphs":
        """Trains Morfessor on the word types with a fixed seed, and returns its splitter."""
        import morfessor

        model = morfessor.BaselineModel()
        model.load_data((1, word) for word in counts)
        # Morfessor shuffles with the global generator, and draws its progress unasked.
        state, shows_progress = random.getstate(), morfessor.utils.show_progress_bar
        random.seed(1)
        morfessor.utils.show_progress_bar = False
        try:
            model.train_batch()
        finally:
            random.setstate(state)
            morfessor.utils.show_progress_bar = shows_progress
        return cls("", dict(model.get_constructions()))

    @functools.cached_property
    def _model(self) -> Any:
        import morfessor

        model = morfessor.BaselineModel()
        model.load_data((count, morph) for morph, count in self.counts.items())
        return model

    def split(self, token: str) -> list[str]:
        """Returns the token's likeliest morphs, by Viterbi search."""
        return self._model.viterbi_segment(token)[0]


class Hyphenation(Words):
    """Liang (1983)'s patterns for the language in `setting`, through pyphen."""

    name = "hyphenation"

    @classmethod
    def of(cls, language: str) -> "Hyphenation":
        """Returns the splitter for a language, or raises a UserError if pyphen lacks it."""
        import pyphen

        if not (
            found := pyphen.language_fallback(language)
            or pyphen.language_fallback(base_language(language))
        ):
            raise UserError(f"pyphen cannot hyphenate {language}. Use another segmentation.method.")
        return cls(found)

    @functools.cached_property
    def _patterns(self) -> Any:
        import pyphen

        return pyphen.Pyphen(lang=self.setting)

    def split(self, token: str) -> list[str]:
        """Returns the token cut at each place where it may be hyphenated."""
        self._patterns.hd.cache.clear()  # It has no bound.
        return _cut(token, [int(x) for x in self._patterns.positions(token)])


_METHODS = {each.name: each for each in (Words, Ngrams, Compounds, Morphs, Hyphenation)}


def read_splitter(path: Path) -> Splitter:
    """Reads a stored splitter of any method. A file with no `#method:` line holds BPE codes."""
    first, *rows = [*read_raw_lines(path, hint="Restore it.")] or [""]
    if not first.startswith(_HEADER):
        return Codes.read(path, warn=False)
    name, _, setting = first.removeprefix(_HEADER).strip().partition(" ")
    try:
        if name == SentencePieces.name:
            return SentencePieces.from_rows(rows, setting)
        counts = {word: int(count) for word, count in (row.split(" ") for row in rows)}
        splitter = _METHODS[name](setting, counts)
        splitter.split("trial")
    except (KeyError, ValueError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged, or from a newer jaxnmt. Restore it.") from None
    return splitter


def _cut(token: str, places: range | list[int]) -> list[str]:
    return [token[start:end] for start, end in pairwise([0, *places, len(token)]) if start < end]
