"""The ways in which an imported Transformer may differ from ours."""

import dataclasses
from typing import Literal

Activation = Literal["relu", "gelu", "gelu_tanh", "swish"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """It is stored with an imported model, and no config sets it. The defaults are our own."""

    head_size: int | None = None  # If it is not the hidden size over the heads.
    post_norm: bool = False  # Each norm follows its residual sum, and none ends the stack.
    rms_norm: bool = False
    epsilon: float = 1e-5
    biases: bool = True
    activation: Activation = "relu"
    gated: bool = False  # Shazeer (2020): the activation multiplies a second projection.

    positions: Literal["sinusoids", "fairseq", "relative"] = "sinusoids"
    buckets: int = 0  # For relative positions: the classes of distance,
    max_distance: int = 0  # and the distance from which all are in the last class.

    scaled_embeddings: bool = True  # By the root of the hidden size.
    scaled_attention: bool = True  # Scores, by one over the root of the head size.
    scaled_output: bool = False  # Features, by one over the root of the hidden size.
    separate_output: bool = False  # The output layer does not share the target's embeddings.

    prefix: tuple[str, ...] = ()  # The pieces that are read before every source.
    target_tag: str | None = None  # The piece with which every translation is made to begin.


OWN_LAYOUT = Layout()
