"""The tokens of an exported model: their names, their rows of weights, and the tokeniser's files.

An imported model's prefix has embeddings of its own, which fine-tuning moves away from those of
the same words in a sentence. So each piece of it becomes a token, which the tokeniser adds.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxnmt.batch import BOS, EOS, PAD, TAG, UNK
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import write_lines
from jaxnmt.storage.manifests import Json
from jaxnmt.tokenize.pieces import WORD_START, SentencePieces, piece_of
from jaxnmt.tokenize.units import ATTACHES, SPACE, SPECIALS

NEVER = -1e4  # A bias that no token overcomes, and that float16 can hold.
START = "<start>"
# M2M100 counts its positions from the id after padding's, which must therefore be 1.
_FIRST_IDS = (UNK, PAD, EOS, BOS)


class Tokens(NamedTuple):
    """Each side's tokens, and its embeddings. `output` and `bias` have a row for each target token.

    The decoder begins with `start`, must then write any `tag`, and never writes a `banned` token.
    """

    sources: Sequence[str]
    targets: Sequence[str]
    source_table: np.ndarray
    target_table: np.ndarray
    output: np.ndarray
    bias: np.ndarray
    banned: Sequence[str]
    start: str = SPECIALS[BOS]
    tag: str | None = None
    prefix: Sequence[str] = ()


def own_tokens(folder: ModelFolder, weights: Mapping[str, np.ndarray]) -> Tokens:
    """Returns the tokens as jaxnmt numbers and spells them."""
    source, target = (folder.segmenter(each).load() for each in folder.languages)
    table = weights["embeddings/target"]
    return Tokens(
        source.vocabulary.units,
        target.vocabulary.units,
        weights.get("embeddings/source", table),
        table,
        weights["output/kernel"].T if "output/kernel" in weights else table,
        weights["output/bias"],
        [SPECIALS[x] for x in (PAD, BOS, TAG, UNK) if x != UNK or not target.has_unknown],
    )


def imported_tokens(folder: ModelFolder, weights: Mapping[str, np.ndarray]) -> Tokens:
    """Returns an imported model's tokens as SentencePiece spells them, alike for both sides."""
    ours, layout = own_tokens(folder, weights), folder.settings.shape.layout
    assert layout
    named = [*SPECIALS[:BOS], layout.target_tag or SPECIALS[BOS], SPECIALS[EOS]]
    source_ids, target_ids = (
        {named[x]: x for x in _FIRST_IDS}
        | {piece_of(unit): x for x, unit in enumerate(units) if x > TAG and unit != ATTACHES}
        for units in (ours.sources, ours.targets)
    )
    prefix = [f"<prefix_{x}>" for x in range(len(layout.prefix))]
    start = [START] if layout.target_tag else []
    pieces = [*source_ids | target_ids, SPACE]  # Never used, but a tokeniser wants every byte.
    added = [weights[x] for x in ("embeddings/prefix", "embeddings/start") if x in weights]

    def reordered(table: np.ndarray, ids: Mapping[str, int]) -> np.ndarray:
        return np.concatenate([table[[ids.get(x, UNK) for x in pieces]], *added])

    tokens, target_table = [*pieces, *prefix, *start], reordered(ours.target_table, target_ids)
    is_shared, is_tied = ours.source_table is ours.target_table, ours.output is ours.target_table
    return Tokens(
        sources=tokens,
        targets=tokens,
        source_table=target_table if is_shared else reordered(ours.source_table, source_ids),
        target_table=target_table,
        output=target_table if is_tied else reordered(ours.output, target_ids),
        bias=np.array(
            [ours.bias[target_ids[x]] if x in target_ids else NEVER for x in tokens], "f"
        ),
        banned=[named[UNK], named[PAD], *prefix, *(start or [named[BOS]])],
        start=START if start else named[BOS],
        tag=layout.target_tag,
        prefix=prefix,
    )


def write_tokenizer(folder: ModelFolder, tokens: Tokens, out: Path) -> None:
    """Writes the files from which `tokenizers` and transformers read an imported model's source."""
    splitter = folder.segmenter(folder.settings.source).load().splitter
    assert isinstance(splitter, SentencePieces)
    proto = splitter.proto
    ids, end = {x: place for place, x in enumerate(tokens.sources)}, SPECIALS[EOS]
    specials = sorted({*tokens.sources[: len(_FIRST_IDS)], *tokens.banned}, key=ids.__getitem__)
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    before = [{"SpecialToken": {"id": x, "type_id": 0}} for x in tokens.prefix]
    first, second = ({"Sequence": {"id": x, "type_id": 0}} for x in "AB")
    after = {"SpecialToken": {"id": end, "type_id": 0}}
    normalizers: list[Json] = [
        {"type": "Strip", "strip_left": True, "strip_right": True},
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
    ]
    if charsmap := base64.b64encode(proto.normalizer_spec.precompiled_charsmap).decode():
        normalizers.insert(0, {"type": "Precompiled", "precompiled_charsmap": charsmap})
    decoders = [
        {"type": "Replace", "pattern": {"String": WORD_START}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    described = {
        "version": "1.0",
        "added_tokens": [{"id": ids[x], "content": x, "special": True, **flags} for x in specials],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Metaspace", "replacement": WORD_START},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [*before, first, after],
            "pair": [*before, first, second, after],
            "special_tokens": {
                x: {"id": x, "ids": [ids[x]], "tokens": [x]} for x in (*tokens.prefix, end)
            },
        },
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": _subword_model(proto, ids) | {"byte_fallback": True},
    }
    write_json(out / "tokenizer.json", described)
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # A family's own would renumber the tokens.
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        **{"pad_token": SPECIALS[PAD], "unk_token": SPECIALS[UNK], "eos_token": end},
    }
    write_json(out / "tokenizer_config.json", settings)


def _subword_model(proto: Any, ids: Mapping[str, int]) -> Json:
    """Returns a model that cuts as SentencePiece's does, and so into none of the other tokens."""
    scores = {x.piece: x.score for x in proto.pieces if x.type == x.NORMAL and x.piece in ids}
    if proto.trainer_spec.model_type != proto.trainer_spec.BPE:
        listed = [[x, scores.get(x, NEVER)] for x in ids]
        return {"type": "Unigram", "vocab": listed, "unk_id": ids[SPECIALS[UNK]]}
    best_first = sorted(scores, key=lambda piece: -scores[piece])
    halves = ((x[:place], x[place:]) for x in best_first for place in range(1, len(x)))
    merges = [f"{left} {right}" for left, right in halves if left in scores and right in scores]
    return {"type": "BPE", "vocab": ids, "merges": merges, "unk_token": SPECIALS[UNK]}


def write_json(path: Path, content: Json) -> None:
    """Writes another library's JSON file."""
    write_lines(path, [json.dumps(content, indent=1, ensure_ascii=False)])
