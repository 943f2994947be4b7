"""A published model's embeddings and output layer, with a row for each of our units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxnmt.batch import BOS, EOS, PAD, UNK
from jaxnmt.convert.checkpoint import Checkpoint
from jaxnmt.convert.prompts import Prompt
from jaxnmt.convert.tokenizers import Side

# A unit that the model lacks, such as a byte, starts as its unknown piece plus noise of this share
# of the table's spread. Fine-tuning moves embeddings too little to tell equal ones apart.
NOISE = 0.5
# Its logit is lowered by so much that it is not written, and by no more than training can undo.
NEW_UNIT_BIAS = -15.0

_NEW = -1  # In place of a published row.


def embedding_weights(
    checkpoint: Checkpoint, config: Mapping[str, Any], sides: tuple[Side, Side], prompt: Prompt
) -> dict[str, np.ndarray]:
    """Returns the arrays under `embeddings` and `output`. What was one table stays one."""
    source, target = sides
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


def _rows(side: Side, bos: int) -> np.ndarray:
    """Returns the published row of each of our ids."""
    rows = np.array([side.unit_rows.get(unit, _NEW) for unit in side.vocabulary.units])
    unknown = side.rows["<unk>"]
    rows[[PAD, UNK, BOS, EOS]] = side.rows.get("<pad>", _NEW), unknown, bos, side.rows["</s>"]
    return rows


def _reordered(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    reordered, is_new = table[rows], rows == _NEW
    noise = np.random.default_rng(0).standard_normal((is_new.sum(), table.shape[1]), np.float32)
    reordered[is_new] = reordered[UNK] + NOISE * table.std(0) * noise
    return reordered
