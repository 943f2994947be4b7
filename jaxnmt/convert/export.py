"""A Transformer as a CTranslate2 model, through that library's model specification."""

import importlib.util
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from jaxnmt.batch import BOS, PAD, TAG, UNK
from jaxnmt.errors import UserError
from jaxnmt.model_store import ModelFolder
from jaxnmt.models.dense import Dense
from jaxnmt.models.positions import sinusoids
from jaxnmt.models.sublayers import Attention, Norm
from jaxnmt.models.transformer import Transformer
from jaxnmt.storage.files import replacing

QUANTIZATIONS = ("float32", "float16", "int8")
_POSITIONS = 1024  # CTranslate2 cuts its input there, and fails on a position with no encoding.
_NEVER = -1e4  # A bias that no unit overcomes, and that float16 can hold.


def export_model(folder: ModelFolder, out: Path, quantization: str = "float32") -> None:
    """The exported model reads and writes the units of `segment`."""
    if (architecture := folder.settings.model.architecture) != "transformer":
        raise UserError(f"{folder.path} is a {architecture}. CTranslate2 runs only a transformer.")
    if folder.settings.shape.is_imported:
        raise UserError(
            f"{folder.path} comes from an imported model, and only jaxnmt's own Transformer can "
            "be exported. For the original, use CTranslate2's ct2-transformers-converter."
        )
    if quantization not in QUANTIZATIONS:
        raise UserError(f"--quantization is {quantization!r}; use {', '.join(QUANTIZATIONS)}.")
    if not importlib.util.find_spec("ctranslate2"):
        raise UserError("Exporting needs CTranslate2. Install it: pip install ctranslate2")
    spec = _specification(folder)
    spec.validate()
    spec.optimize(quantization)
    with tempfile.TemporaryDirectory(prefix="jaxnmt-") as scratch:
        spec.save(scratch)
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == "model.bin"):
            with replacing(out / file.name) as copy:
                shutil.copyfile(file, copy)


def _specification(folder: ModelFolder) -> Any:
    from ctranslate2.specs import TransformerSpec

    model, settings = folder.load_model(), folder.settings.model
    assert isinstance(model, Transformer) and settings.hidden_size
    depths = len(model.encoder), len(model.decoder)
    spec = TransformerSpec.from_config(depths, settings.heads, alignment_heads=settings.heads)
    spec.config.layer_norm_epsilon = model.layout.epsilon
    spec.encoder.embeddings[0].weight = np.asarray(model.embedding("source"))
    spec.decoder.embeddings.weight = np.asarray(model.embedding("target"))
    positions = sinusoids(_POSITIONS, settings.hidden_size)
    for side, layers, norm in (
        (spec.encoder, model.encoder, model.encoder_norm),
        (spec.decoder, model.decoder, model.decoder_norm),
    ):
        side.scale_embeddings = settings.initialization == "scaled"
        side.position_encodings.encodings = positions
        _norm(side.layer_norm, norm)
        for theirs, ours in zip(side.layer, layers, strict=True):
            _attention(theirs.self_attention, ours.own)
            if side is spec.decoder:
                _attention(theirs.attention, ours.cross)
            _norm(theirs.ffn.layer_norm, ours.feed_forward.norm)
            _linear(theirs.ffn.linear_0, ours.feed_forward.up)
            _linear(theirs.ffn.linear_1, ours.feed_forward.down)

    source, target = (folder.segmenter(each).load() for each in folder.languages)
    _linear(spec.decoder.projection, model.output_layer)
    banned = [PAD, BOS, TAG] if target.has_unknown else [PAD, BOS, TAG, UNK]
    spec.decoder.projection.bias[banned] = _NEVER
    spec.register_source_vocabulary(list(source.vocabulary.units))
    spec.register_target_vocabulary(list(target.vocabulary.units))
    return spec


def _attention(spec: Any, attention: Attention) -> None:
    _norm(spec.layer_norm, attention.norm)
    layers = filter(None, (attention.own, attention.source, attention.output))
    for theirs, ours in zip(spec.linear, layers, strict=True):
        _linear(theirs, ours)


def _norm(spec: Any, norm: Norm) -> None:
    assert norm.bias is not None
    spec.gamma, spec.beta = np.asarray(norm.gain[...]), np.asarray(norm.bias[...])


def _linear(spec: Any, layer: Dense) -> None:
    assert layer.kernel is not None and layer.bias is not None
    spec.weight, spec.bias = np.ascontiguousarray(layer.kernel[...].T), np.array(layer.bias[...])
