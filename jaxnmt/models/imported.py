"""The Transformer as Marian, M2M100 and T5 lay it out.

Search and training give it the same ids as any other model. It adds the rest itself:

    encoder:  prefix ...  source ...  EOS
    decoder:  start  BOS  target ...

The prefix is a task's words or a language's tag. BOS has the embedding of the target's tag, if the
model has one. If not, BOS is the model's own start token, and nothing comes before it.
"""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxnmt.batch import PAD
from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import MAX_UNITS
from jaxnmt.models.base import Initializer
from jaxnmt.models.dense import Dense
from jaxnmt.models.positions import distance_buckets, fairseq_sinusoids, sinusoids
from jaxnmt.models.protocol import Cache
from jaxnmt.models.random import NO_DROPOUT, Dropout
from jaxnmt.models.transformer import Memory, PastKeysValues, State, Transformer


class ImportedTransformer(Transformer):
    def __init__(self, config: ResolvedModel, sizes: tuple[int, int], seed: int | None) -> None:
        super().__init__(config, sizes, seed)
        layout, width, initial = self.layout, config.hidden_size, Initializer(config, seed)
        self.embedding_scale = width**0.5 if layout.scaled_embeddings else 1.0
        if layout.prefix:
            self.embeddings["prefix"] = nnx.Param(initial.embedding(len(layout.prefix), width))
        if layout.target_tag:
            self.embeddings["start"] = nnx.Param(initial.embedding(1, width))
        if layout.separate_output:
            self.output = Dense(initial.kernel(width, sizes[1]), jnp.zeros(sizes[1]))
        if layout.positions == "relative":
            self.position_biases = nnx.Dict(
                encoder=nnx.Param(initial.embedding(layout.buckets, config.heads)),
                decoder=nnx.Param(initial.embedding(layout.buckets, config.heads)),
            )

    def start(self, memory: Memory, beam: int, steps: int) -> State:
        """Returns the state before BOS, in which every beam descends from any start token."""
        if not memory.before_bos:
            return super().start(memory, beam, steps)
        position, ancestors, cache = super().start(memory, beam, steps + 1)
        return State(position + 1, ancestors.at[..., 0].set(0), cache)

    def advance(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam hidden"], Float[Array, "batch beam src"], State]:
        """Feeds one token, and returns the features, the attention to the source and the state."""
        if memory.before_bos:  # A slot keeps its cache when it takes a new sentence.
            first, beam = jnp.zeros(len(tokens), jnp.int32), tokens.shape[1]
            cache = tuple(
                past.write(keys.repeat(beam, 1), values.repeat(beam, 1), first)
                for past, (keys, values) in zip(state.cache.arrays, memory.before_bos, strict=True)
            )
            state = state._replace(cache=Cache(cache))
        features, weights, state = super().advance(memory, state, tokens)
        return features, weights[..., len(self.layout.prefix) :], state

    def _embed_source(self, source: Array, dropout: Dropout) -> tuple[Array, Array]:
        words, mask = self._embed("source", source, dropout), source != PAD
        if not (count := len(self.layout.prefix)):
            return words, mask
        words = jnp.concatenate([self._embed_fixed("prefix", len(source)), words], 1)
        return words, jnp.pad(mask, ((0, 0), (count, 0)), "edge")  # A spare row has no prefix.

    def _embed_target(self, previous: Array, dropout: Dropout) -> Array:
        words = self._embed("target", previous, dropout)
        if not self.layout.target_tag:
            return words
        return jnp.concatenate([self._embed_fixed("start", len(previous)), words], 1)

    def _embed_fixed(self, name: str, batch: int) -> Float[Array, "batch words hidden"]:
        return jnp.tile(self.embeddings[name][...] * self.embedding_scale, (batch, 1, 1))

    def _add_positions(self, words: Array, positions: Array) -> Array:
        if self.layout.positions == "relative":
            return words.astype(self.dtype)
        table = fairseq_sinusoids if self.layout.positions == "fairseq" else sinusoids
        places = table(MAX_UNITS + len(self.layout.prefix) + 2, words.shape[-1])
        return (words + jnp.asarray(places)[positions]).astype(self.dtype)

    def _position_bias(
        self, stack: str, queries: Int[Array, "queries"], keys: Int[Array, "keys"]
    ) -> Float[Array, "queries heads keys"] | None:
        if self.layout.positions != "relative":
            return None
        # The encoder has half of its buckets for keys that come later. The decoder sees none.
        count = self.layout.buckets // 2 if stack == "encoder" else self.layout.buckets
        farthest, ahead = self.layout.max_distance, keys - queries[:, None]
        table = jnp.asarray(distance_buckets(farthest + 1, count, farthest))
        buckets = table[jnp.minimum(jnp.abs(ahead), farthest)]
        if stack == "encoder":
            buckets += count * (ahead > 0)
        return self.position_biases[stack][...][buckets].swapaxes(1, 2)

    def _before_bos(self, encoded: Float[Array, "batch src hidden"], mask: Array) -> PastKeysValues:
        if not self.layout.target_tag:
            return ()
        start = self._embed_fixed("start", len(mask))
        return self._run_decoder(start, encoded, mask, NO_DROPOUT)[1]

    def _output_features(self, x: Float[Array, "... hidden"]) -> Float[Array, "... hidden"]:
        features = super()._output_features(x)
        return features * x.shape[-1] ** -0.5 if self.layout.scaled_output else features
