"""The families that can be imported, and the shape that each one's `config.json` describes."""

from collections.abc import Mapping
from typing import Any, Literal

from jaxnmt.config.layout import Activation, Layout
from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.errors import UserError

Family = Literal["marian", "m2m100", "t5"]  # NLLB is an M2M100, and mT5 and MADLAD are T5s.

_FAMILIES: dict[str, Family] = {"marian": "marian", "m2m_100": "m2m100", "t5": "t5", "mt5": "t5"}
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}


def family_of(config: Mapping[str, Any], name: str) -> Family:
    """Returns the family of the model with this config and name, or refuses an unknown one."""
    if (kind := str(config.get("model_type"))) not in _FAMILIES:
        raise UserError(
            f"{name} has model_type {kind}, which cannot be imported. Give a Marian (OPUS-MT), "
            "M2M100, NLLB, T5, mT5 or MADLAD model."
        )
    return _FAMILIES[kind]


def shape_of(family: Family, config: Mapping[str, Any]) -> ResolvedModel:
    """Returns the shape that a config gives. Its weights and languages decide the rest."""
    return _t5(config) if family == "t5" else _marian_or_m2m100(config, family == "marian")


def _marian_or_m2m100(config: Mapping[str, Any], is_marian: bool) -> ResolvedModel:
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


def _t5(config: Mapping[str, Any]) -> ResolvedModel:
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
