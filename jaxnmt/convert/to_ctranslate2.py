"""A Transformer as a CTranslate2 model, through that library's model specification."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxnmt.config.layout import Layout
from jaxnmt.convert.exported_tokens import (
    NEVER,
    Tokens,
    imported_tokens,
    own_tokens,
    write_tokenizer,
)
from jaxnmt.model_store import ModelFolder
from jaxnmt.models.architectures import named_arrays
from jaxnmt.models.dense import Dense
from jaxnmt.models.positions import fairseq_sinusoids, sinusoids
from jaxnmt.models.sublayers import Attention, FeedForward, Norm
from jaxnmt.models.transformer import Transformer

_POSITIONS = 1024  # CTranslate2 cuts its input there, and fails on a position with no encoding.
_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "swish": "SWISH"}


def write(folder: ModelFolder, out: Path, quantization: str) -> None:
    """Writes the model, and an imported one's tokeniser. Our own reads the units of `segment`."""
    model, shape = folder.load_model(), folder.settings.shape
    assert isinstance(model, Transformer)
    tokens = (imported_tokens if shape.is_imported else own_tokens)(folder, named_arrays(model))
    if shape.is_imported:
        write_tokenizer(folder, tokens, out)
    spec = _network(model, shape.heads)
    _add_tokens(spec, tokens)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(out))


def _network(model: Transformer, heads: int) -> Any:
    """Returns the specification with every array but those that have a row for each token."""
    from ctranslate2.specs import Activation, TransformerSpec

    layout, arrays = model.layout, named_arrays(model)
    width = model.embedding("target").shape[1]
    spec = TransformerSpec.from_config(
        (len(model.encoder), len(model.decoder)),
        heads,
        alignment_heads=heads,
        pre_norm=not layout.post_norm,
        activation=Activation[_ACTIVATIONS[layout.activation]],
        relative_attention_bias=layout.positions == "relative",
        ffn_glu=layout.gated,
        rms_norm=layout.rms_norm,
    )
    spec.config.layer_norm_epsilon = layout.epsilon
    if layout.scaled_output:
        spec.decoder.scale_outputs = width**-0.5
    for name in ("encoder", "decoder"):
        stack = getattr(spec, name)
        stack.scale_embeddings = model.embedding_scale != 1
        if layout.positions != "relative":
            table = fairseq_sinusoids if layout.positions == "fairseq" else sinusoids
            stack.position_encodings.encodings = table(_POSITIONS, width)
        if not layout.post_norm:
            _norm(stack.layer_norm, getattr(model, f"{name}_norm"))
        for theirs, ours in zip(stack.layer, getattr(model, name), strict=True):
            _attention(attention := theirs.self_attention, ours.own, layout)
            if layout.positions == "relative":
                attention.relative_attention_bias = arrays[f"position_biases/{name}"]
                attention.relative_attention_max_distance = np.int32(layout.max_distance)
            if name == "decoder":
                _attention(theirs.attention, ours.cross, layout)
            _feed_forward(theirs.ffn, ours.feed_forward, layout)
    return spec


def _add_tokens(spec: Any, tokens: Tokens) -> None:
    spec.encoder.embeddings[0].weight = tokens.source_table
    spec.decoder.embeddings.weight = tokens.target_table
    spec.decoder.projection.weight = np.ascontiguousarray(tokens.output)
    spec.decoder.projection.bias = tokens.bias.copy()
    spec.decoder.projection.bias[list(map(tokens.targets.index, tokens.banned))] = NEVER
    spec.config.decoder_start_token = spec.config.bos_token = tokens.start
    spec.register_source_vocabulary(list(tokens.sources))
    spec.register_target_vocabulary(list(tokens.targets))


def _attention(spec: Any, attention: Attention, layout: Layout) -> None:
    _norm(spec.layer_norm, attention.norm)
    if not layout.scaled_attention:
        spec.queries_scale = 1.0
    layers = filter(None, (attention.own, attention.source, attention.output))
    for theirs, ours in zip(spec.linear, layers, strict=True):
        _linear(theirs, ours)


def _feed_forward(spec: Any, sublayer: FeedForward, layout: Layout) -> None:
    _norm(spec.layer_norm, sublayer.norm)
    inner = sublayer.up.outputs // (2 if layout.gated else 1)
    _linear(spec.linear_0, sublayer.up.columns(slice(inner)))
    if layout.gated:
        _linear(spec.linear_0_noact, sublayer.up.columns(slice(inner, None)))
    _linear(spec.linear_1, sublayer.down)


def _norm(spec: Any, norm: Norm) -> None:
    spec.gamma = np.asarray(norm.gain[...])
    if norm.bias is not None:
        spec.beta = np.asarray(norm.bias[...])


def _linear(spec: Any, layer: Dense) -> None:
    assert layer.kernel is not None
    spec.weight = np.ascontiguousarray(layer.kernel[...].T)
    if layer.bias is not None:
        spec.bias = np.array(layer.bias[...])
