"""Vaswani et al. (2017)'s Transformer, with each sublayer's norm before it (Xiong et al. 2020)."""

import dataclasses
import functools
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxnmt.config.layout import OWN_LAYOUT
from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import MAX_UNITS
from jaxnmt.models import multihead
from jaxnmt.models.base import EncoderDecoder, Initializer, without_eos
from jaxnmt.models.multihead import KeysValues
from jaxnmt.models.past import cache_length, empty_cache
from jaxnmt.models.positions import sinusoids
from jaxnmt.models.protocol import Cache
from jaxnmt.models.random import NO_DROPOUT, Dropout
from jaxnmt.models.sublayers import Attention, FeedForward, Norm
from jaxnmt.models.tokenwise import Tokenwise, everywhere, on_real_tokens

# Each decoder layer's self-attention keys and values, as `[batch, tgt, heads, size]`.
PastKeysValues = tuple[tuple[Array, Array], ...]


class Memory(NamedTuple):
    """`before_bos` is for an imported model whose decoder has read a token before BOS."""

    layers: tuple[KeysValues, ...]
    mask: Bool[Array, "batch src"]
    before_bos: PastKeysValues = ()


class State(NamedTuple):
    """Search reorders `ancestors`, the beams that wrote each position, and leaves the cache."""

    position: Int[Array, "batch beam"]
    ancestors: Int[Array, "batch beam room"]
    cache: Cache


class Layer(nnx.Module):
    def __init__(self, config: ResolvedModel, initial: Initializer, *, reads_source: bool) -> None:
        size, heads, layout = config.hidden_size, config.heads, config.layout or OWN_LAYOUT
        # The self-attention. Stored arrays bear this name, so it cannot change.
        self.own = Attention(size, heads, initial, layout, of_source=False)
        if reads_source:
            self.cross = Attention(size, heads, initial, layout, of_source=True)
        self.feed_forward = FeedForward(size, config.feed_forward_size, initial, layout)


class Transformer(EncoderDecoder):
    def __init__(self, config: ResolvedModel, sizes: tuple[int, int], seed: int | None) -> None:
        initial, depth = Initializer(config, seed), config.encoder_layers
        super().__init__(config, sizes, initial)
        self.encoder = nnx.List(Layer(config, initial, reads_source=False) for _ in range(depth))
        self.decoder = nnx.List(
            Layer(config, initial, reads_source=True) for _ in range(config.layers)
        )
        self.layout = config.layout or OWN_LAYOUT
        if not self.layout.post_norm:
            self.encoder_norm = Norm(config.hidden_size, self.layout)
            self.decoder_norm = Norm(config.hidden_size, self.layout)
        self.output = self._new_output_layer(config, initial)

    def encode(self, source: Int[Array, "batch src"]) -> Memory:
        """Encodes the source into each decoder layer's cross-attention keys and values."""
        words, mask = self._embed_source(source, NO_DROPOUT)
        tokenwise = on_real_tokens(mask, self.device.encoder_tokens)
        encoded = self._run_encoder(words, mask, NO_DROPOUT, tokenwise)
        layers = (tokenwise(layer.cross.of_source, encoded) for layer in self.decoder)
        heads_first = tuple(KeysValues(*(x.swapaxes(1, 2) for x in pair)) for pair in layers)
        return Memory(heads_first, mask, self._before_bos(encoded, mask))

    def start(self, memory: Memory, beam: int, steps: int) -> State:
        """Returns the state before the first token, with an empty cache for `beam` hypotheses."""
        position = jnp.zeros((len(memory.mask), 1), jnp.int32)
        ancestors = jnp.full((*position.shape, cache_length(steps)), -1, jnp.int32)
        cache = tuple(empty_cache(x, beam, steps, self.device) for x in memory.layers)
        return State(position, ancestors, Cache(cache))

    def advance(
        self, memory: Memory, state: State, tokens: Int[Array, "batch beam"]
    ) -> tuple[Float[Array, "batch beam hidden"], Float[Array, "batch beam src"], State]:
        """Feeds one token, and returns the output features, the attention and the new state.

        The attention is the mean of the last layer's heads.
        """
        room, position, cache = jnp.arange(state.ancestors.shape[-1]), state.position[:, 0], []
        is_now = room == state.position[..., None]
        ancestors = jnp.where(is_now, jnp.arange(tokens.shape[1])[:, None], state.ancestors)
        x = self._add_positions(self._embed("target", tokens, NO_DROPOUT), state.position)
        bias, mask = self._position_bias("decoder", position, room), memory.mask[:, None]
        layers = zip(self.decoder, memory.layers, state.cache.arrays, strict=True)
        for layer, source, past in layers:
            queries, keys, values = layer.own.inputs(x)
            cache.append(past.write(keys, values, position))
            contexts = cache[-1].attend(queries, ancestors, bias)
            x = layer.own.add(x, layer.own.join(contexts))
            contexts, weights = multihead.attend(layer.cross.inputs(x)[0], source, mask)
            x = layer.cross.add(x, layer.cross.join(contexts))
            x = layer.feed_forward.add(x, layer.feed_forward(x))
        after = State(state.position + 1, ancestors, Cache(tuple(cache)))
        return self._output_features(x), weights.mean(1), after

    def features(
        self, source: Int[Array, "batch src"], previous: Int[Array, "batch tgt"], dropout: Dropout
    ) -> Float[Array, "batch tgt hidden"]:
        """Returns the output features of every target position, by teacher forcing."""
        dropout = dataclasses.replace(dropout, batch_first=True)
        words, mask = self._embed_source(source, dropout)
        encoded = self._run_encoder(words, mask, dropout, everywhere)
        x, _ = self._run_decoder(self._embed_target(previous, dropout), encoded, mask, dropout)
        return self._output_features(x[:, -previous.shape[1] :])

    def _run_encoder(
        self, words: Array, mask: Bool[Array, "batch src"], dropout: Dropout, tokenwise: Tokenwise
    ) -> Float[Array, "batch src hidden"]:
        # A site's name seeds its dropout, so a resumed run needs the same names.
        def after_attention(layer: Layer, site: str, x: Array, contexts: Array) -> Array:
            x = layer.own.add(x, dropout(layer.own.join(contexts), f"{site} own"))
            return layer.feed_forward.add(x, dropout(layer.feed_forward(x), site))

        x, bias = self._stack_input("encoder", words)
        for index, layer in enumerate(self.encoder):
            queries, keys, values = tokenwise(layer.own.inputs, x)
            contexts = multihead.attend_all(queries, keys, values, mask, bias)
            x = tokenwise(
                functools.partial(after_attention, layer, f"encoder {index}"), x, contexts
            )
        return x if self.layout.post_norm else self.encoder_norm(x)

    def _run_decoder(
        self, words: Float[Array, "batch tgt hidden"], encoded: Array, mask: Array, dropout: Dropout
    ) -> tuple[Float[Array, "batch tgt hidden"], PastKeysValues]:
        """Returns the last layer's output, and each layer's self-attention keys and values."""
        (x, bias), past = self._stack_input("decoder", words), []
        for index, layer in enumerate(self.decoder):
            queries, keys, values = layer.own.inputs(x)
            past.append((keys, values))
            contexts = multihead.attend_all(queries, keys, values, None, bias)
            x = layer.own.add(x, dropout(layer.own.join(contexts), f"decoder {index} own"))
            keys, values = layer.cross.of_source(encoded)
            contexts = multihead.attend_all(layer.cross.inputs(x)[0], keys, values, mask)
            x = layer.cross.add(x, dropout(layer.cross.join(contexts), f"decoder {index} cross"))
            x = layer.feed_forward.add(x, dropout(layer.feed_forward(x), f"decoder {index}"))
        return x, tuple(past)

    def _stack_input(self, stack: str, words: Array) -> tuple[Array, Array | None]:
        """Returns a stack's input for whole sentences, and the bias of its self-attention."""
        positions = jnp.arange(words.shape[1])
        bias = self._position_bias(stack, positions, positions)
        x = self._add_positions(words, positions)
        return x, None if bias is None else bias.swapaxes(0, 1)

    # An imported model overrides the methods below.

    def _embed_source(self, source: Array, dropout: Dropout) -> tuple[Array, Array]:
        """Returns the embeddings that the encoder reads, and which of them are real."""
        source, mask = without_eos(source)
        return self._embed("source", source, dropout), mask

    def _embed_target(self, previous: Array, dropout: Dropout) -> Array:
        return self._embed("target", previous, dropout)

    def _add_positions(self, words: Array, positions: Array) -> Array:
        places = jnp.asarray(sinusoids(MAX_UNITS + 1, words.shape[-1]))[positions]
        return (words + places).astype(self.dtype)

    def _position_bias(
        self, stack: str, queries: Int[Array, "queries"], keys: Int[Array, "keys"]
    ) -> Float[Array, "queries heads keys"] | None:
        """Returns what self-attention adds to its scores between these positions, if anything."""
        return None

    def _before_bos(self, encoded: Float[Array, "batch src hidden"], mask: Array) -> PastKeysValues:
        return ()

    def _output_features(self, x: Float[Array, "... hidden"]) -> Float[Array, "... hidden"]:
        return x if self.layout.post_norm else self.decoder_norm(x)
