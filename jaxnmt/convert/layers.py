"""The weights of a published model's layers, under our names."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxnmt.config.resolve import ResolvedModel
from jaxnmt.convert.checkpoint import Checkpoint
from jaxnmt.convert.families import Family


class Names(NamedTuple):
    """What transformers calls a sublayer's norm and its projections, with the output one last."""

    norm: str
    projections: Sequence[str]


def layer_weights(
    checkpoint: Checkpoint, family: Family, shape: ResolvedModel
) -> dict[str, np.ndarray]:
    """Returns every array but those that have a row for each unit."""
    assert shape.layout
    weights = {}
    for ours, theirs in _modules(family, shape):
        parts = [checkpoint.read(f"{each}.weight") for each in theirs]
        is_norm = ours.endswith("norm")
        # PyTorch stores a kernel as [out, in]. Those that share an input are one product here.
        weights[f"{ours}/{'gain' if is_norm else 'kernel'}"] = np.concatenate(parts).T.copy()
        if shape.layout.biases:
            weights[f"{ours}/bias"] = np.concatenate([checkpoint.read(f"{x}.bias") for x in theirs])
    if family == "t5":  # The first layer's table serves them all.
        for stack in ("encoder", "decoder"):
            table = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            weights[f"position_biases/{stack}"] = checkpoint.read(table)
    return weights


def _modules(family: Family, shape: ResolvedModel) -> Iterator[tuple[str, Sequence[str]]]:
    """Yields each of our norms and projections, with those of transformers that make it up."""
    assert shape.layout
    for stack, depth in (("encoder", shape.encoder_layers), ("decoder", shape.layers)):
        if not shape.layout.post_norm:
            yield f"{stack}_norm", [f"{stack}.{'final_' if family == 't5' else ''}layer_norm"]
        for index in range(depth):
            own, cross, feed_forward = (
                _t5_names(stack, index, shape.layout.gated)
                if family == "t5"
                else _fairseq_names(stack, index)
            )
            ours = f"{stack}/{index}"
            yield from _sublayer(f"{ours}/own", own, "output", own=slice(3))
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
    own, cross = (
        Names(f"{layer}.{kind}_layer_norm", [f"{layer}.{kind}.{x}_proj" for x in parts])
        for kind in ("self_attn", "encoder_attn")
    )
    return own, cross, Names(f"{layer}.final_layer_norm", [f"{layer}.fc1", f"{layer}.fc2"])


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
