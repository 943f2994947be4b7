"""A published model's tokeniser: how it cuts text, and which row of its embeddings a piece has."""

import base64
import dataclasses
import functools
import re
from collections.abc import Mapping
from typing import Any

from jaxnmt.convert.repository import Repository, damaged
from jaxnmt.tokenize import units
from jaxnmt.tokenize.pieces import WORD_START, SentencePieces, proto_schema, unit_of
from jaxnmt.tokenize.units import Vocabulary

TOKENIZER_CONFIG = "tokenizer_config.json"
_TOKENIZERS_FILE = "tokenizer.json"
# A language's tag in Marian, M2M100, MADLAD and NLLB.
_TAG = re.compile(r">>(\w+)<<|__([a-z]{2,3})__|<2([\w-]+)>|([a-z]{3}_[A-Z][a-z]{3})")
LEAST_COVERED = 0.8  # Of a SentencePiece model's pieces. A sound vocabulary has over 99.9%.
_NO_TEXT = re.compile(rf"</?s>|<pad>|<unk>|<mask>|{WORD_START}?<extra_id_\d+>|madeupword\d+")


@dataclasses.dataclass(frozen=True)
class HubTokenizer:
    """One language's tokeniser. `rows` has each piece's row in the published embeddings."""

    splitter: SentencePieces
    rows: Mapping[str, int]

    def __post_init__(self) -> None:
        pieces = self.splitter.pieces
        if (share := sum(x in self.rows for x in pieces) / len(pieces)) < LEAST_COVERED:
            raise ValueError(
                f"its vocabulary has only {share:.0%} of its SentencePiece model's pieces. The two "
                "do not belong together, and it would write nonsense"
            )

    @functools.cached_property
    def tags(self) -> dict[str, str]:
        """The pieces that name a language, by that language's code."""
        found = filter(None, map(_TAG.fullmatch, self.rows))
        return {match[match.lastindex or 0]: match[0] for match in found}

    @functools.cached_property
    def unit_rows(self) -> dict[str, int]:
        """The row of each unit that stands for text, in the published order."""
        pieces = sorted(
            self.rows.keys() - {*self.tags.values(), units.SPACE}, key=self.rows.__getitem__
        )
        spelled = ((unit_of(x), self.rows[x]) for x in pieces if not _NO_TEXT.fullmatch(x))
        return {unit: row for unit, row in spelled if unit}

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        """Our reserved units, and then the model's."""
        return Vocabulary(dict.fromkeys([*units.RESERVED, *self.unit_rows]))


def read_tokenizers(repository: Repository) -> tuple[HubTokenizer, HubTokenizer]:
    """Returns the source's tokeniser and the target's."""
    family = repository.family
    if family == "marian":
        is_separate = repository.read_json(TOKENIZER_CONFIG).get("separate_vocabs")
        target_file = "target_vocab.json" if is_separate else "vocab.json"
        return (
            HubTokenizer(
                _splitter(repository, "source.spm"), _listed_rows(repository, "vocab.json")
            ),
            HubTokenizer(
                _splitter(repository, "target.spm"), _listed_rows(repository, target_file)
            ),
        )
    file = "spiece.model" if family == "t5" else "sentencepiece.bpe.model"
    described = repository.read_json(_TOKENIZERS_FILE)
    if described and not repository.has(file):
        splitter = SentencePieces(_as_sentencepiece(described))
    else:
        splitter = _splitter(repository, file)
    if described:
        rows = _described_rows(described)
    elif family == "t5":
        rows = _numbered(splitter.pieces)
    else:
        rows = _fairseq_rows(repository, splitter)
    target = HubTokenizer(splitter, rows)
    is_nllb = family != "t5" and any("_" in code for code in target.tags)
    # NLLB was trained on normalised punctuation, and has no curly quotes.
    return HubTokenizer(splitter.with_plain_punctuation(), rows) if is_nllb else target, target


def _splitter(repository: Repository, file: str) -> SentencePieces:
    path = repository.require(file)
    try:
        return SentencePieces(path.read_bytes())
    except ValueError as error:
        raise damaged(path, error) from None


def _numbered(pieces: list[str], start: int = 0) -> dict[str, int]:
    return {piece: row for row, piece in enumerate(pieces, start)}


def _listed_rows(repository: Repository, file: str) -> dict[str, int]:
    repository.require(file)
    return repository.read_json(file)


def _fairseq_rows(repository: Repository, splitter: SentencePieces) -> dict[str, int]:
    """M2M100 lists its pieces, and NLLB's follow four fixed ones. The tags come after either."""
    rows = repository.read_json("vocab.json") or _numbered(
        ["<s>", "<pad>", "</s>", "<unk>", *splitter.pieces[3:]]
    )
    settings = repository.read_json("special_tokens_map.json") | repository.read_json(
        TOKENIZER_CONFIG
    )
    listed = settings.get("additional_special_tokens") or settings.get("extra_special_tokens") or ()
    specials = (x["content"] if isinstance(x, dict) else x for x in listed)
    return _numbered([x for x in specials if _TAG.fullmatch(x)], len(rows)) | rows


def _described_rows(described: Mapping[str, Any]) -> dict[str, int]:
    listed = described["model"]["vocab"]
    rows = listed if isinstance(listed, dict) else _numbered([piece for piece, _ in listed])
    return rows | {each["content"]: each["id"] for each in described.get("added_tokens", ())}


def _as_sentencepiece(described: Mapping[str, Any]) -> bytes:
    """Returns the SentencePiece model from which a file of the `tokenizers` library was made.

    Since version 5, transformers saves only that file. It holds the same pieces and normaliser.
    """
    schema = proto_schema()
    if "Metaspace" not in (each["type"] for each in _steps(described["pre_tokenizer"])):
        raise ValueError(f"its {_TOKENIZERS_FILE} is not of SentencePiece's kind")
    model, listed, kinds = (
        schema.ModelProto(),
        described["model"]["vocab"],
        schema.ModelProto.SentencePiece,
    )
    is_bpe, has_bytes = isinstance(listed, dict), bool(described["model"].get("byte_fallback"))
    model.trainer_spec.model_type = "BPE" if is_bpe else "UNIGRAM"
    model.trainer_spec.byte_fallback = has_bytes
    special = {"<unk>": kinds.UNKNOWN} | dict.fromkeys(units.BYTES if has_bytes else (), kinds.BYTE)
    # SentencePiece numbers BPE's pieces in the order in which they are merged.
    for piece, score in ((x, -row) for x, row in listed.items()) if is_bpe else listed:
        kind = special.get(piece, kinds.CONTROL if _NO_TEXT.fullmatch(piece) else kinds.NORMAL)
        model.pieces.add(piece=piece, score=score, type=kind)
    for step in _steps(described["normalizer"]):
        if step["type"] == "Precompiled":
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(
                step["precompiled_charsmap"]
            )
        elif step["type"] != "Strip" and step.get("pattern") != {"Regex": " {2,}"}:
            raise ValueError(f"its {_TOKENIZERS_FILE} has a {step['type']} normaliser")
    return model.SerializeToString()


def _steps(part: Mapping[str, Any] | None) -> list[Mapping[str, Any]]:
    """Returns the steps of a normaliser or a pre-tokeniser, which may be a sequence of them."""
    return [] if not part else part.get("normalizers", part.get("pretokenizers", [part]))
