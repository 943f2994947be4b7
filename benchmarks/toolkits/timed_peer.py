"""Runs in the peers' environment, and times their search without its start-up."""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import harness


def timed(translate: Callable[[list[str]], list[str]], source: str, output: str) -> None:
    lines = Path(source).read_text().splitlines()
    translate(lines[:128])
    found, seconds = harness.timed(lambda: translate(lines))
    print(f"seconds: {seconds}")
    Path(output).write_text("".join(f"{line}\n" for line in found))


def opennmt(arguments: list[str]) -> None:
    import torch
    from onmt.bin import translate

    options = translate._get_parser().parse_args(arguments)
    translate.ArgumentParser.validate_translate_opts(options)
    translate.ArgumentParser._get_all_transform_translate(options)
    translate.set_random_seed(options.seed, False)
    engine = translate.InferenceEnginePY(options)
    if options.precision == "int8":  # OpenNMT-py means to do this, but its test is never true.
        torch.quantization.quantize_dynamic(engine.translator.model, inplace=True)
    timed(lambda lines: [x[0] for x in engine.infer_list(lines)[1]], options.src, options.output)


def marian(arguments: list[str]) -> None:
    import pymarian

    source, output, *options = arguments
    timed(pymarian.Translator(" ".join(options)).translate, source, output)


def marian_train(arguments: list[str]) -> None:
    import pymarian

    pymarian.Trainer(" ".join(arguments)).train()


if __name__ == "__main__":
    {"opennmt": opennmt, "marian": marian, "marian-train": marian_train}[sys.argv[1]](sys.argv[2:])
