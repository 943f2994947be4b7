"""Makes the tiny random models in tests/stored/published, each with transformers' own outputs.

    pip install torch transformers sentencepiece protobuf
    python tests/convert/make_published_models.py tests/stored/published

Each folder is laid out as some of its family's are on the hub. The tests import it, and compare
with its `expected.json` and `expected.safetensors`, so they need neither torch nor transformers.
"""

import contextlib
import io
import json
import shutil
import sys
import tempfile
import zlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import sentencepiece
import torch
import transformers

# The first is longer than T5's `max_distance` below, and the last is changed by normalising.
PAIRS = [
    (
        "The old miller and his daughter carry the grain over the bridge to the market.",
        "Der alte Müller und seine Tochter tragen das Korn über die Brücke zum Markt.",
    ),
    ("A dog sleeps.", "Ein Hund schläft."),
    ("Is the water cold, or is it warm?", "Ist das Wasser kalt, oder ist es warm?"),
    ("The ﬁsh swim…", "Die Fische schwimmen…"),
]
MORE = "translate English to German: French:"
NLLB_TAGS = ["deu_Latn", "eng_Latn", "por_Latn", "zho_Hant", "zho_Hans"]
STEPS = 12  # Of greedy search.

FAIRSEQ_SIZES = {
    "d_model": 8,
    **{"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 12},
    **{"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 12},
}
T5_SIZES = {
    **{"d_model": 8, "d_ff": 12, "num_layers": 1, "num_decoder_layers": 2},
    **{"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20},
    "decoder_start_token_id": 0,
}


class Published(NamedTuple):
    """A model, its tokeniser, and what transformers must be told to translate English to German."""

    model: Any
    tokenizer: Any
    prefix: str = ""
    target_tag: str | None = None


def train_pieces(path: Path, sides: Sequence[int] = (0, 1), **options: Any) -> list[str]:
    """Writes a SentencePiece model of the pairs' text, and returns its pieces."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("rules.tsv").write_text("FB01\t66 69\n2026\t2E 2E 2E\n")  # The usual ones take 240 KB.
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([MORE, *(pair[side] for pair in PAIRS for side in sides)] * 3),
            model_writer=(written := io.BytesIO()),
            normalization_rule_tsv="rules.tsv",
            **{"vocab_size": 90, "hard_vocab_limit": False, "character_coverage": 1.0} | options,
            minloglevel=2,
        )
    path.write_bytes(written.getvalue())
    processor = sentencepiece.SentencePieceProcessor(str(path))
    return [processor.id_to_piece(index) for index in range(len(processor))]


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False) + "\n", "utf-8")


def write_vocabulary(path: Path, pieces: Sequence[str]) -> int:
    """Numbers the pieces, and returns how many there are."""
    write_json(path, rows := {piece: row for row, piece in enumerate(dict.fromkeys(pieces))})
    return len(rows)


def marian(folder: Path, *, separate: bool) -> Published:
    """OPUS-MT: with one vocabulary and tags, or with two vocabularies and one target."""
    source = sorted(train_pieces(folder / "source.spm", [0])[3:])
    target = sorted(train_pieces(folder / "target.spm", [1])[3:])
    shared = source if separate else [">>nld<<", ">>deu<<", *source, *target]
    size = write_vocabulary(folder / "vocab.json", ["</s>", "<unk>", *shared, "<pad>"])
    target_size = size
    if separate:  # Both have <pad> in one row, as the config has one id for it.
        filled = [*target, *(f"▁spare{n}" for n in range(size))]
        listed = ["</s>", "<unk>", *filled[: size - 3], "<pad>", *filled[size - 3 : size + 9]]
        target_size = write_vocabulary(folder / "target_vocab.json", listed)
    languages = {"source_lang": "en", "target_lang": "de" if separate else "gem"}
    write_json(folder / "tokenizer_config.json", languages | {"separate_vocabs": separate})
    config = transformers.MarianConfig(
        **FAIRSEQ_SIZES,
        vocab_size=size,
        decoder_vocab_size=target_size,
        share_encoder_decoder_embeddings=not separate,
        activation_function="gelu" if separate else "swish",
        scale_embedding=not separate,
        pad_token_id=size - 1,
        decoder_start_token_id=size - 1,
        forced_eos_token_id=None,
    )
    tokenizer = transformers.MarianTokenizer.from_pretrained(folder)
    return Published(transformers.MarianMTModel(config), tokenizer, "" if separate else ">>deu<< ")


def m2m100(folder: Path) -> Published:
    """Its tags have no rows in any file, and follow the vocabulary in the order of their list."""
    pieces = train_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    listed = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces[3:])]
    size = write_vocabulary(folder / "vocab.json", listed)
    tokenizer = transformers.M2M100Tokenizer.from_pretrained(folder, src_lang="en", tgt_lang="de")
    tags = list(tokenizer.lang_token_to_id)
    write_json(folder / "special_tokens_map.json", {"additional_special_tokens": tags})
    config = transformers.M2M100Config(**FAIRSEQ_SIZES, vocab_size=size + len(tags) + 8)
    return Published(transformers.M2M100ForConditionalGeneration(config), tokenizer, "", "__de__")


def nllb(folder: Path) -> Published:
    """It has both a SentencePiece model and the file of `tokenizers` that was made from it."""
    train_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    # With a mask, the tags would not follow the pieces at once, as the real NLLB's do.
    options = {"extra_special_tokens": NLLB_TAGS, "mask_token": None, "tgt_lang": "deu_Latn"}
    tokenizer = transformers.NllbTokenizer.from_pretrained(folder, src_lang="eng_Latn", **options)
    tokenizer.save_pretrained(folder)
    config = transformers.M2M100Config(**FAIRSEQ_SIZES, vocab_size=len(tokenizer) + 2)
    return Published(transformers.M2M100ForConditionalGeneration(config), tokenizer, "", "deu_Latn")


def t5_tokenizer(folder: Path, extra_ids: int, **options: Any) -> Any:
    train_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1, **options)
    return transformers.T5Tokenizer.from_pretrained(folder, extra_ids=extra_ids)


def t5(folder: Path) -> Published:
    """The first version: ReLU, a tied output layer, and a list of its tasks."""
    tokenizer, prefix = t5_tokenizer(folder, 3), "translate English to German: "
    tokenizer.save_pretrained(folder)
    tasks = {
        "translation_en_to_fr": {"prefix": "translate English to French: "},
        "translation_en_to_de": {"prefix": prefix},
    }
    config = transformers.T5Config(
        **T5_SIZES, vocab_size=len(tokenizer) + 5, num_heads=2, d_kv=4, task_specific_params=tasks
    )
    return Published(transformers.T5ForConditionalGeneration(config), tokenizer, prefix)


def later_t5(folder: Path, *, is_madlad: bool) -> Published:
    """Gated, with its own output layer, and heads that do not add up to its width."""
    tags = ["<2en>", "<2de>", "<2pt>"] if is_madlad else []
    tokenizer = t5_tokenizer(folder, 0, user_defined_symbols=tags)
    sizes = T5_SIZES | {"vocab_size": len(tokenizer), "num_heads": 3, "d_kv": 6}
    kind = transformers.T5Config if is_madlad else transformers.MT5Config
    config = kind(**sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return Published(model, tokenizer, "<2de> " if is_madlad else "translate English to German: ")


def randomize(model: Any, name: str) -> None:
    """Gives every weight a say in the output, at values that bfloat16 holds exactly."""
    torch.manual_seed(zlib.crc32(name.encode()))
    trained = [(key, x) for key, x in model.named_parameters() if x.requires_grad]
    for key, weight in [*trained, *(x for x in model.named_buffers() if "logits_bias" in x[0])]:
        is_gain = "norm.weight" in key
        drawn = torch.randn(weight.shape) * (0.2 if is_gain or key.endswith("bias") else 0.6)
        weight.data.copy_((drawn + is_gain).bfloat16())


def save_weights(model: Any, folder: Path, name: str) -> None:
    """MADLAD's are in shards and in bfloat16, and the others' in one file of float32."""
    model.save_pretrained(folder, max_shard_size="12KB" if name == "madlad" else "1GB")
    (folder / "generation_config.json").unlink()
    for shard in folder.glob("model-*.safetensors"):
        tensors = safetensors.torch.load(shard.read_bytes())
        safetensors.torch.save_file({key: x.bfloat16() for key, x in tensors.items()}, shard)


@torch.inference_mode()
def save_expected(published: Published, folder: Path) -> None:
    """Stores each pair's pieces and logits, and its source's greedy translation.

    The search may write only pieces of text, and must write one, as is so in jaxnmt.
    """
    model, tokenizer, prefix, tag = published
    rows = getattr(tokenizer, "target_encoder", None) or tokenizer.get_vocab()
    rows = rows | getattr(tokenizer, "lang_token_to_id", {})
    piece_of, end = {row: piece for piece, row in rows.items()}, tokenizer.eos_token_id
    text = {x: row for x, row in rows.items() if not any(mark in x for mark in "<_")}
    banned = sorted(set(range(model.lm_head.out_features)) - {end, *text.values()})
    start = [model.config.decoder_start_token_id, *([rows[tag]] if tag else [])]
    pairs, logits = [], {}
    for number, (source, target) in enumerate(PAIRS):
        read = tokenizer(prefix + source, return_tensors="pt")
        written = tokenizer(text_target=target).input_ids[bool(tag) : -1]
        found = model(
            **read, decoder_input_ids=torch.tensor([start + written]), use_cache=False
        ).logits
        logits[str(number)] = found[0, bool(tag) :, [end, *text.values()]].contiguous()
        greedy = model.generate(
            **read,
            decoder_input_ids=torch.tensor([start]),
            suppress_tokens=banned,
            min_new_tokens=1,
            use_cache=False,  # Its cache has only as many layers as a T5's encoder.
            max_new_tokens=STEPS,
        )[0, len(start) :].tolist()
        pairs.append(
            {
                "source": source,
                "target": target,
                "read": tokenizer.tokenize(source),
                "written": [piece_of[row] for row in written],
                "decoded": tokenizer.decode(written),
                "greedy": [piece_of[row] for row in greedy],
            }
        )
    expected = {"transformers": transformers.__version__, "columns": ["</s>", *text]}
    write_json(folder / "expected.json", expected | {"pairs": pairs})
    safetensors.torch.save_file(logits, folder / "expected.safetensors")


MAKERS: dict[str, Callable[[Path], Published]] = {
    "marian": lambda folder: marian(folder, separate=False),
    "marian-separate": lambda folder: marian(folder, separate=True),
    "m2m100": m2m100,
    "nllb": nllb,
    "t5": t5,
    "mt5": lambda folder: later_t5(folder, is_madlad=False),
    "madlad": lambda folder: later_t5(folder, is_madlad=True),
}


def save_pytorch_files(published: Path) -> None:
    """Saves the T5's weights, with its tied ones, in each of PyTorch's two forms of file."""
    tensors = safetensors.torch.load_file(published / "t5" / "model.safetensors")
    tensors = {name: torch.nn.Parameter(x.t().contiguous().t()) for name, x in tensors.items()}
    tensors["lm_head.weight"] = tensors["shared.weight"]
    (published / "pytorch").mkdir(exist_ok=True)
    for form in ("archive", "stream"):
        path = published / "pytorch" / f"{form}.bin"
        torch.save(OrderedDict(tensors), path, _use_new_zipfile_serialization=form == "archive")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name, make in MAKERS.items():
        shutil.rmtree(folder := Path(sys.argv[1]) / name, ignore_errors=True)
        folder.mkdir(parents=True)
        published = make(folder)
        randomize(published.model.eval(), name)
        save_weights(published.model, folder, name)
        save_expected(published, folder)
    save_pytorch_files(Path(sys.argv[1]))


if __name__ == "__main__":
    main()
