"""Preparing as it is usually scripted: konlpy, sacremoses and subword-nmt, in one process."""

import io
import sys
from pathlib import Path

from konlpy.tag import Komoran
from sacremoses import MosesTokenizer
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe


def main(stem: str, merges: int) -> None:
    komoran, moses = Komoran(), MosesTokenizer("en")
    cutters = {"ko": komoran.morphs, "en": lambda line: moses.tokenize(line, escape=False)}
    tokens = {
        language: [
            " ".join(cut(line)) for line in Path(f"{stem}.{language}").read_text().splitlines()
        ]
        for language, cut in cutters.items()
    }
    codes = io.StringIO()
    learn_bpe(tokens["ko"] + tokens["en"], codes, merges)
    bpe = BPE(codes)
    for language, lines in tokens.items():
        Path(f"{stem}.bpe.{language}").write_text("".join(f"{bpe.segment(x)}\n" for x in lines))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
