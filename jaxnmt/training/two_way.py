"""One network for both directions, and the one-way models that are cut out of it.

It has one embedding table for the units of both languages. It needs no tag for the direction,
since a source shows its language. A one-way model can write only its target's units.
"""

import dataclasses
from collections.abc import Mapping
from itertools import chain, zip_longest

import numpy as np

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.model_store import REVERSE
from jaxnmt.models.architectures import model_shape, named_arrays, with_arrays
from jaxnmt.models.protocol import Model
from jaxnmt.tokenize.units import Vocabulary

Weights = dict[str, np.ndarray]

_SOURCE, _TARGET, _BIAS = "embeddings/source", "embeddings/target", "output/bias"


class TwoWay:
    """The network's `shape` and `vocabulary`, for one-way models of this shape and these units."""

    def __init__(self, one_way: ResolvedModel, source: Vocabulary, target: Vocabulary) -> None:
        by_rank = chain.from_iterable(zip_longest(source.units, target.units))
        self.vocabulary = Vocabulary(dict.fromkeys(filter(None, by_rank)))
        self.shape, self._one_way = dataclasses.replace(one_way, tie_embeddings="all"), one_way
        self._rows = [[self.vocabulary.ids[x] for x in side.units] for side in (source, target)]

    def weights(self, network: Model) -> Weights:
        """Returns the weights from source to target, with all that `reversed_weights` needs."""
        arrays, (source, target) = named_arrays(network), self._rows
        table, bias = arrays[_TARGET], arrays[_BIAS]
        cut = {_SOURCE: table[source], _TARGET: table[target], _BIAS: bias[target]}
        return arrays | cut | {REVERSE + _BIAS: bias[source]}

    def models(self, network: Model) -> tuple[Model, Model]:
        """Returns the model from source to target, and the one back."""
        weights = self.weights(network)
        return self._model(weights), self._model(reversed_weights(weights))

    def _model(self, weights: Weights) -> Model:
        shape = model_shape(self._one_way, (len(weights[_SOURCE]), len(weights[_TARGET])))
        return with_arrays(shape, {k: x for k, x in weights.items() if not k.startswith(REVERSE)})


def reversed_weights(weights: Mapping[str, np.ndarray]) -> Weights:
    """Returns the weights of the other direction, given those that `TwoWay` cut out."""
    shared = {name: x for name, x in weights.items() if not name.startswith(REVERSE)}
    own = {name.removeprefix(REVERSE): x for name, x in weights.items() if name not in shared}
    return shared | own | {_SOURCE: weights[_TARGET], _TARGET: weights[_SOURCE]}
