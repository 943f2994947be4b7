"""A published network as our Transformer, and back: its `config.json`, and its weights' names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxnmt.batch import BOS, EOS, PAD, UNK
from jaxnmt.config.layout import Activation, Layout
from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.convert.checkpoint import Checkpoint
from jaxnmt.convert.prompts import Prompt
from jaxnmt.convert.repository import Family
from jaxnmt.convert.tokenizers import HubTokenizer
from jaxnmt.errors import UserError

# A unit that the model lacks, such as a byte, starts as its unknown piece plus noise of this share
# of the table's spread. Fine-tuning moves embeddings too little to tell equal ones apart.
NOISE = 0.5
# Its logit is lowered by so much that it is not written, and by no more than training can undo.
NEW_UNIT_BIAS = -15.0

_NEW = -1  # In place of a published row.
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}


def shape_of(family: Family, config: Mapping[str, Any]) -> ResolvedModel:
    """Returns the shape that a config gives. Its weights and languages decide the rest."""
    return (
        _t5_shape(config) if family == "t5" else _marian_or_m2m100_shape(config, family == "marian")
    )


def _marian_or_m2m100_shape(config: Mapping[str, Any], is_marian: bool) -> ResolvedModel:
    for key in ("attention_heads", "ffn_dim"):
        if config[f"encoder_{key}"] != config[f"decoder_{key}"]:
            raise ValueError(f"its encoder and decoder differ in {key}")
    layout = Layout(
        post_norm=is_marian,
        activation=_activation(config.get("activation_function", "gelu" if is_marian else "relu")),
        positions="sinusoids" if is_marian else "fairseq",
        scaled_embeddings=config.get("scale_embedding", not is_marian),
    )
    return _shape(
        layout,
        config["d_model"],
        encoder_layers=config["encoder_layers"],
        layers=config["decoder_layers"],
        heads=config["decoder_attention_heads"],
        feed_forward_size=config["decoder_ffn_dim"],
        dropout=config.get("dropout", 0.1),
    )


def _t5_shape(config: Mapping[str, Any]) -> ResolvedModel:
    is_mt5 = config["model_type"] == "mt5"
    kind = config.get("feed_forward_proj", "gated-gelu" if is_mt5 else "relu")
    is_first_version = not is_mt5 and config.get("tie_word_embeddings", True)
    layout = Layout(
        head_size=config["d_kv"],
        rms_norm=True,
        epsilon=config.get("layer_norm_epsilon", 1e-6),
        biases=False,
        activation=_activation("gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")),
        gated=kind.startswith("gated-"),
        positions="relative",
        buckets=config.get("relative_attention_num_buckets", 32),
        max_distance=config.get("relative_attention_max_distance", 128),
        scaled_embeddings=False,
        scaled_attention=False,
        # Since version 5, transformers saves every T5 as tied, and says this under its own key.
        scaled_output=config.get("scale_decoder_outputs", is_first_version),
    )
    return _shape(
        layout,
        config["d_model"],
        encoder_layers=config["num_layers"],
        layers=config.get("num_decoder_layers") or config["num_layers"],
        heads=config["num_heads"],
        feed_forward_size=config["d_ff"],
        dropout=config.get("dropout_rate", 0.1),
    )


def config_of(shape: ResolvedModel) -> dict[str, Any]:
    """Returns the keys of `config.json` from which `shape_of` gives this shape."""
    layout = shape.layout
    assert layout
    activation = next(name for name, x in _ACTIVATIONS.items() if x == layout.activation)
    if (family := _family(shape)) == "t5":
        return {
            "model_type": "t5",
            "architectures": ["T5ForConditionalGeneration"],
            "d_model": shape.hidden_size,
            "num_layers": shape.encoder_layers,
            "num_decoder_layers": shape.layers,
            "num_heads": shape.heads,
            "d_kv": layout.head_size,
            "d_ff": shape.feed_forward_size,
            "feed_forward_proj": "gated-" * layout.gated + activation,
            "relative_attention_num_buckets": layout.buckets,
            "relative_attention_max_distance": layout.max_distance,
            "layer_norm_epsilon": layout.epsilon,
            "dropout_rate": shape.dropout,
        }
    is_marian = family == "marian"
    alike = {"attention_heads": shape.heads, "ffn_dim": shape.feed_forward_size, "layerdrop": 0.0}
    return {
        "model_type": "marian" if is_marian else "m2m_100",
        "architectures": ["MarianMTModel" if is_marian else "M2M100ForConditionalGeneration"],
        "d_model": shape.hidden_size,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.layers,
        **{f"{stack}_{key}": x for stack in ("encoder", "decoder") for key, x in alike.items()},
        "activation_function": activation,
        "scale_embedding": layout.scaled_embeddings,
        "dropout": shape.dropout,
    }


def _family(shape: ResolvedModel) -> Family:
    assert shape.layout
    if shape.layout.positions == "relative":
        return "t5"
    return "marian" if shape.layout.post_norm else "m2m100"


def _activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise ValueError(f"its activation is {name}")
    return _ACTIVATIONS[name]


def _shape(layout: Layout, width: int, **others: Any) -> ResolvedModel:
    shape = ResolvedModel(
        architecture="transformer",
        preset="base",
        hidden_size=width,
        embedding_size=width,
        encoder_size=width,
        lexical=False,
        word_dropout=0.0,
        layout=layout,
        **others,
    )
    try:
        return ResolvedModel.from_json(shape.to_json())
    except UserError:  # Its message would name our keys, and not theirs.
        raise ValueError("its config has a value of the wrong kind") from None


def embedding_weights(
    checkpoint: Checkpoint,
    config: Mapping[str, Any],
    tokenizers: tuple[HubTokenizer, HubTokenizer],
    prompt: Prompt,
) -> dict[str, np.ndarray]:
    """Returns the arrays under `embeddings` and `output`. What was one table stays one."""
    source, target = tokenizers
    encoder, decoder, output = _tables(checkpoint, config)
    start = config.get("decoder_start_token_id")
    start = config["pad_token_id"] if start is None else start
    rows = _rows(target, target.rows[prompt.target_tag] if prompt.target_tag else start)

    weights = {"embeddings/target": _reordered(decoder, rows)}
    if source.rows != target.rows or not np.array_equal(encoder, decoder):
        weights["embeddings/source"] = _reordered(encoder, _rows(source, _NEW))
    if prompt.prefix:
        unknown = source.rows["<unk>"]
        weights["embeddings/prefix"] = encoder[[source.rows.get(x, unknown) for x in prompt.prefix]]
    if prompt.target_tag:
        weights["embeddings/start"] = decoder[[start]]
    if not np.array_equal(output, decoder):
        weights["output/kernel"] = _reordered(output, rows).T.copy()

    has_bias = "final_logits_bias" in checkpoint
    bias = (
        checkpoint.read("final_logits_bias")[0] if has_bias else np.zeros(len(output), np.float32)
    )
    weights["output/bias"] = np.where(rows == _NEW, bias[rows[UNK]] + NEW_UNIT_BIAS, bias[rows])
    # Neither is ever written, and UNK would hold the probability that bytes must learn to take.
    weights["output/bias"][[UNK, BOS]] += NEW_UNIT_BIAS
    return weights


def _tables(checkpoint: Checkpoint, config: Mapping[str, Any]) -> tuple[np.ndarray, ...]:
    """Returns the encoder's, the decoder's and the output layer's, each as [pieces, width]."""
    encoder, decoder = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
    shared, output = "shared.weight", "lm_head.weight"
    if config.get("share_encoder_decoder_embeddings", True):
        source = target = checkpoint.read(shared, encoder, decoder, output)
    else:
        source, target = checkpoint.read(encoder), checkpoint.read(decoder, output)
    is_untied = config.get("tie_word_embeddings") is False
    return source, target, checkpoint.read(output) if is_untied or output in checkpoint else target


def _rows(tokenizer: HubTokenizer, bos: int) -> np.ndarray:
    """Returns the published row of each of our ids."""
    rows = np.array([tokenizer.unit_rows.get(unit, _NEW) for unit in tokenizer.vocabulary.units])
    unknown = tokenizer.rows["<unk>"]
    rows[[PAD, UNK, BOS, EOS]] = (
        tokenizer.rows.get("<pad>", _NEW),
        unknown,
        bos,
        tokenizer.rows["</s>"],
    )
    return rows


def _reordered(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    reordered, is_new = table[rows], rows == _NEW
    noise = np.random.default_rng(0).standard_normal((is_new.sum(), table.shape[1]), np.float32)
    reordered[is_new] = reordered[UNK] + NOISE * table.std(0) * noise
    return reordered


class Names(NamedTuple):
    """What transformers calls a sublayer's norm and its projections, with the output one last."""

    norm: str
    projections: Sequence[str]


def layer_weights(checkpoint: Checkpoint, shape: ResolvedModel) -> dict[str, np.ndarray]:
    """Returns every array but those that have a row for each unit."""
    return {
        ours: _transposed(ours, np.concatenate(list(map(checkpoint.read, theirs)))).copy()
        for ours, theirs in _arrays(shape)
    }


def published_layer_weights(
    weights: Mapping[str, np.ndarray], shape: ResolvedModel
) -> dict[str, np.ndarray]:
    """Returns the arrays from which `layer_weights` gives these, by transformers' names."""
    return {
        name: part
        for ours, theirs in _arrays(shape)
        for name, part in zip(
            theirs, np.split(_transposed(ours, weights[ours]), len(theirs)), strict=True
        )
    }


def _transposed(name: str, array: np.ndarray) -> np.ndarray:
    """PyTorch stores a kernel as [out, in]."""
    return array.T if name.endswith("kernel") else array


def _arrays(shape: ResolvedModel) -> Iterator[tuple[str, Sequence[str]]]:
    """Yields the name of each of our arrays, with those of transformers that it joins.

    Projections that share an input are one product here.
    """
    assert shape.layout
    for ours, theirs in _modules(family := _family(shape), shape):
        kind = "gain" if ours.endswith("norm") else "kernel"
        yield f"{ours}/{kind}", [f"{x}.weight" for x in theirs]
        if shape.layout.biases:
            yield f"{ours}/bias", [f"{x}.bias" for x in theirs]
    for stack in ("encoder", "decoder") if family == "t5" else ():  # The first layer's serves all.
        table = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        yield f"position_biases/{stack}", [table]


def _modules(family: Family, shape: ResolvedModel) -> Iterator[tuple[str, Sequence[str]]]:
    """Yields each of our norms and projections, with those of transformers that make it up."""
    assert shape.layout
    for stack, depth in (("encoder", shape.encoder_layers), ("decoder", shape.layers)):
        if not shape.layout.post_norm:
            yield f"{stack}_norm", [f"{stack}.{'final_' if family == 't5' else ''}layer_norm"]
        for index in range(depth):
            attention, cross, feed_forward = (
                _t5_names(stack, index, shape.layout.gated)
                if family == "t5"
                else _fairseq_names(stack, index)
            )
            ours = f"{stack}/{index}"
            yield from _sublayer(f"{ours}/own", attention, "output", own=slice(3))
            if stack == "decoder":
                yield from _sublayer(
                    f"{ours}/cross", cross, "output", own=slice(1), source=slice(1, 3)
                )
            yield from _sublayer(f"{ours}/feed_forward", feed_forward, "down", up=slice(-1))


def _sublayer(
    ours: str, theirs: Names, last: str, **inputs: slice
) -> Iterator[tuple[str, Sequence[str]]]:
    yield f"{ours}/norm", [theirs.norm]
    yield f"{ours}/{last}", theirs.projections[-1:]
    for name, which in inputs.items():
        yield f"{ours}/{name}", theirs.projections[which]


def _fairseq_names(stack: str, index: int) -> tuple[Names, Names, Names]:
    layer, parts = f"{stack}.layers.{index}", ("q", "k", "v", "out")
    attention, cross = (
        Names(f"{layer}.{kind}_layer_norm", [f"{layer}.{kind}.{x}_proj" for x in parts])
        for kind in ("self_attn", "encoder_attn")
    )
    return attention, cross, Names(f"{layer}.final_layer_norm", [f"{layer}.fc1", f"{layer}.fc2"])


def _t5_names(stack: str, index: int, gated: bool) -> tuple[Names, Names, Names]:
    def names(place: int, kind: str, parts: Sequence[str]) -> Names:
        sublayer = f"{stack}.block.{index}.layer.{place}"
        return Names(f"{sublayer}.layer_norm", [f"{sublayer}.{kind}.{x}" for x in parts])

    projections = ("wi_0", "wi_1", "wo") if gated else ("wi", "wo")
    return (
        names(0, "SelfAttention", "qkvo"),
        names(1, "EncDecAttention", "qkvo"),
        names(2 if stack == "decoder" else 1, "DenseReluDense", projections),
    )
