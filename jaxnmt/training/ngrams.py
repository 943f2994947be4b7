"""Embeddings that are trained as sums over their units' character n-grams.

Units that are spelled alike then learn from each other, as words do in Bojanowski et al. (2017).
The sums are what a model stores, so it is no larger or slower.
"""

from collections import Counter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxnmt.models.architectures import named_arrays, with_arrays
from jaxnmt.models.protocol import Model
from jaxnmt.tokenize.units import ATTACHES, CONTINUES, MARKER_UNITS, RESERVED, Vocabulary

# A checkpoint's rows are those that these give, so they and `shared_ngrams` cannot change.
LONGEST = 4
MOST_FOR_A_UNIT = 16

NONE = 2**31 - 1
_UNSPELLED = frozenset((*RESERVED, *MARKER_UNITS))

# A model, and by the name of each of its embedding tables, a table for the n-grams.
WithNgrams = tuple[Model, dict[str, Array]]


class Ngrams(NamedTuple):
    """The `ids` of the n-grams of each embedding table's units, by the table's name."""

    ids: dict[str, Int[np.ndarray, "most units"]]

    @classmethod
    def of(cls, model: Model, source: Vocabulary, target: Vocabulary) -> "Ngrams":
        """Returns the n-grams for a model of these units."""
        sides = {"embeddings/source": source, "embeddings/target": target}
        arrays = named_arrays(model)
        return cls({name: ngram_ids(units) for name, units in sides.items() if name in arrays})

    def start(self, model: Model) -> WithNgrams:
        """Returns the model with n-gram embeddings that add nothing yet."""
        arrays, tables = named_arrays(model), {}
        for name, ids in self.ids.items():
            tables[name] = jnp.zeros((ids[ids != NONE].max(initial=0) + 1, arrays[name].shape[1]))
        return model, tables

    def whole(self, trained: WithNgrams) -> Model:
        """Returns an ordinary model, with the n-grams' embeddings added to their units'."""
        model, tables = trained
        arrays = named_arrays(model)
        sums = {name: arrays[name] + _sums(tables[name], ids) for name, ids in self.ids.items()}
        return with_arrays(model, arrays | sums)


def _sums(
    table: Float[Array, "ngrams width"], ids: Int[np.ndarray, "most units"]
) -> Float[Array, "units width"]:
    """Returns the sum of each unit's n-grams, divided by the root of their number.

    It adds one n-gram of each unit at a time. To gather them all first is three times as slow.
    """

    def add(total: Array, row: Array) -> tuple[Array, None]:
        return total + table.at[row].get(mode="fill", fill_value=0), None

    total, _ = jax.lax.scan(add, jnp.zeros((ids.shape[1], table.shape[1])), jnp.asarray(ids))
    return total / jnp.sqrt(jnp.maximum((ids != NONE).sum(0), 1))[:, None]


def ngram_ids(vocabulary: Vocabulary) -> Int[np.ndarray, "most units"]:
    """Returns a column of ids for each unit, padded with NONE."""
    ids, numbers = np.full((MOST_FOR_A_UNIT, len(vocabulary)), NONE, np.int32), dict[str, int]()
    for unit, ngrams in enumerate(shared_ngrams(vocabulary)):
        ids[: len(ngrams), unit] = [numbers.setdefault(x, len(numbers)) for x in ngrams]
    return ids


def shared_ngrams(vocabulary: Vocabulary) -> list[list[str]]:
    """Returns the n-grams that each unit shares with another. Of too many, it keeps the rarest."""
    found = list(map(_ngrams, vocabulary.units))
    for _ in range(2):  # The first cut leaves some n-grams with one unit alone.
        counts = Counter(ngram for each in found for ngram in each)
        ranked = (sorted((counts[x], x) for x in each if counts[x] > 1) for each in found)
        found = [[ngram for _, ngram in each[:MOST_FOR_A_UNIT]] for each in ranked]
    return found


def _ngrams(unit: str) -> list[str]:
    """Returns a unit's n-grams, with marks at its ends, and its whole text. Case is left out."""
    if unit in _UNSPELLED:
        return []
    text = unit.removeprefix(ATTACHES).removesuffix(CONTINUES).casefold()
    # No unit holds a control character.
    marked = "\x02" + text + ("\x01" if unit.endswith(CONTINUES) else "\x03")
    sizes = range(2, LONGEST + 1)
    longer = (marked[i : i + n] for n in sizes for i in range(len(marked) - n + 1))
    return sorted({*text, *longer, "\x04" + text})
