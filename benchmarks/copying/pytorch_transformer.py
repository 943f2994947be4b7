"""Our Transformer in PyTorch, with its loss and its decoding step under `torch.compile`."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from benchmarks.copying.pytorch_device import product_type, to_device, varying
from benchmarks.copying.task import Task
from jaxnmt.batch import BOS, EOS, PAD, Batch
from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.config.sections import MAX_UNITS
from jaxnmt.models.positions import sinusoids


class Attention(nn.Module):
    """The weights round an attention, under the names that ours have."""

    def __init__(self, size: int, heads: int, *, of_source: bool) -> None:
        super().__init__()
        self.heads, self.head_size, self.norm = heads, size // heads, nn.LayerNorm(size)
        self.own = nn.Linear(size, size if of_source else 3 * size)
        self.source = nn.Linear(size, 2 * size) if of_source else None
        self.output = nn.Linear(size, size)

    def inputs(self, x: Tensor) -> list[Tensor]:
        """Returns the queries; and for self-attention, then the keys and the values."""
        return self._heads(self.own(self.norm(x)))

    def of_source(self, encoded: Tensor) -> list[Tensor]:
        """Returns the keys and the values of the encoder's output."""
        return self._heads(self.source(encoded))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        """Returns the sublayer's output. With no mask, a position sees itself and those before."""
        contexts = scaled_dot_product_attention(queries, keys, values, mask, is_causal=mask is None)
        return self.output(contexts.transpose(1, 2).flatten(2))

    def _heads(self, x: Tensor) -> list[Tensor]:
        """Splits `[batch, time, width]` into parts of `[batch, heads, time, head_size]`."""
        parts = x.unflatten(-1, (-1, self.heads, self.head_size)).unbind(2)
        return [part.transpose(1, 2) for part in parts]


class FeedForward(nn.Module):
    def __init__(self, size: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.up, self.down = nn.Linear(size, inner), nn.Linear(inner, size)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.up(self.norm(x)).relu())


class Layer(nn.Module):
    def __init__(self, config: ResolvedModel, *, reads_source: bool) -> None:
        super().__init__()
        size, heads = config.hidden_size, config.heads
        self.own = Attention(size, heads, of_source=False)
        self.cross = Attention(size, heads, of_source=True) if reads_source else None
        self.feed_forward = FeedForward(size, config.feed_forward_size)


class Transformer(nn.Module):
    """Each norm is before its sublayer, and one table embeds both sides and gives the logits."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        config, size = task.model, task.model.hidden_size
        self.dtype = product_type(prefer_bfloat16=True)
        self.smoothing, self.dropout = task.training.label_smoothing, nn.Dropout(config.dropout)
        self.encoder = nn.ModuleList(
            Layer(config, reads_source=False) for _ in range(config.encoder_layers)
        )
        self.decoder = nn.ModuleList(Layer(config, reads_source=True) for _ in range(config.layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.output = nn.Linear(size, task.vocabulary)
        places = torch.tensor(sinusoids(MAX_UNITS + 1, size))
        self.register_buffer("places", places, persistent=False)

    def take_weights(self, ours: dict[str, np.ndarray]) -> None:
        """Loads the arrays of our model."""
        found = {}
        for name, x in ours.items():
            key = name.replace("embeddings/target", "output/weight").replace("/", ".")
            key = key.replace(".kernel", ".weight").replace(".gain", ".weight")
            found[key] = torch.tensor(x.T if name.endswith("kernel") else x)
        self.load_state_dict(found)

    def loss(self, batch: Batch) -> Tensor:
        """Returns the mean, label-smoothed loss of a token."""
        return self._loss(to_device(batch.source[:, :-1]), to_device(batch.target))

    def prepare_search(self, source: np.ndarray, width: int) -> None:
        """Turns dropout off, stores weights in the type of their products, and compiles `decode`.

        The compiler fits its kernels to the first sizes that it sees. So it is shown this usual
        batch, half translated, and not the nearly empty cache with which a search begins.
        """
        self.eval()
        for module in self.modules():
            if isinstance(module, nn.Linear):
                module.to(self.dtype)
        with torch.inference_mode():
            memory, empty = self.encode(source)
            rows, length = len(source) * width, max(source.shape[1] // 2, 2)
            state = [x.new_zeros(rows, length, *x.shape[2:]) for x in empty]
            tokens = to_device(np.full((len(source), width), BOS))
            self.decode(memory, state, to_device(np.arange(rows)), tokens)

    def encode(self, source: np.ndarray) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the memory (the mask, then each layer's keys and values) and empty caches.

        A layer's cache is `[rows, time, 2, heads, head_size]`, for its keys and its values.
        """
        encoded, mask = self._read(to_device(source[:, :-1]))
        memory = [x.contiguous() for layer in self.decoder for x in layer.cross.of_source(encoded)]
        rows, heads, _, size = memory[0].shape
        return [mask, *memory], [memory[0].new_empty(rows, 0, 2, heads, size) for _ in self.decoder]

    def decode(
        self, memory: list[Tensor], state: list[Tensor], parents: Tensor, tokens: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Returns each beam's logits, and `state`, whose caches are replaced one at a time."""
        mask, position = varying(memory[0], 0, 3), state[0].shape[1]
        # A size of 0 or 1 would be compiled apart, and such a step is too small to gain by it.
        is_small = min(position, len(tokens), mask.shape[3]) < 2
        step = _layer_step if is_small else _compiled_layer_step
        x, parents = self._embed(tokens, self.places[position]), varying(parents, 0)
        for index, layer in enumerate(self.decoder):
            keys, values = (varying(each, 0, 2) for each in memory[1 + 2 * index : 3 + 2 * index])
            cache = varying(state[index], 0, 1)
            x, state[index] = step(layer, varying(x, 0), cache, parents, keys, values, mask)
        return self.output(self.decoder_norm(x)).flatten(0, 1), state

    @torch.compile(fullgraph=True, dynamic=False)
    def _loss(self, source: Tensor, target: Tensor) -> Tensor:
        encoded, mask = self._read(source)
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=BOS)
        x = self._embed(previous, self.places[: previous.shape[1]])
        for layer in self.decoder:
            x = x + self.dropout(layer.own(*layer.own.inputs(x), None))
            keys, values = layer.cross.of_source(encoded)
            x = x + self.dropout(layer.cross(*layer.cross.inputs(x), keys, values, mask))
            x = x + self.dropout(layer.feed_forward(x))
        logits = self.output(self.decoder_norm(x)).flatten(0, 1)
        return nn.functional.cross_entropy(
            logits, target.flatten(), ignore_index=PAD, label_smoothing=self.smoothing
        )

    def _read(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the encoder's output, and the mask of the source's real units."""
        mask = ((source != PAD) & (source != EOS))[:, None, None]
        x = self._embed(source, self.places[: source.shape[1]])
        for layer in self.encoder:
            x = x + self.dropout(layer.own(*layer.own.inputs(x), mask))
            x = x + self.dropout(layer.feed_forward(x))
        return self.encoder_norm(x).to(self.dtype), mask

    def _embed(self, tokens: Tensor, places: Tensor) -> Tensor:
        words = nn.functional.embedding(tokens, self.output.weight).float()
        # Autocast alone would leave the sums between layers in float32, at twice the bytes of ours.
        return (self.dropout(words * words.shape[-1] ** 0.5) + places).to(self.dtype)


def _layer_step(
    layer: Layer,
    x: Tensor,
    cache: Tensor,
    parents: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
) -> tuple[Tensor, Tensor]:
    """Takes `[sentences, beams, hidden]` through a decoder layer. Returns it and the new cache."""
    own = layer.own
    projected = own.own(own.norm(x)).view(-1, 1, 3, own.heads, own.head_size)
    cache = torch.cat([cache[parents], projected[:, :, 1:]], 1)
    # The fused attentions work on tiles of 64 queries or more, and a beam has one. Written out,
    # this compiles to plain sums over the cache.
    scores = (projected[:, :, 0].float() * cache[:, :, 0]).sum(-1, keepdim=True)
    contexts = ((scores * own.head_size**-0.5).softmax(1) * cache[:, :, 1]).sum(1)
    x = x + own.output(contexts.to(x.dtype).view_as(x))
    # A sentence's beams are its queries, and so share one copy of its source.
    x = x + layer.cross(*layer.cross.inputs(x), keys, values, mask)
    return x + layer.feed_forward(x), cache


# One program serves every layer, length and batch, so it takes little time to compile.
_compiled_layer_step = torch.compile(_layer_step, fullgraph=True)
