"""The built-in corpus and config, on which `run` works when it is given no config."""

import contextlib
import logging
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from jaxnmt.config import schema
from jaxnmt.config.sections import Config, build_config
from jaxnmt.demo.grammar import DIARY, EVERYDAY, PLANS, sentence_pairs
from jaxnmt.errors import UserError
from jaxnmt.experiment.run_folder import RunFolder, overwrite_refusal
from jaxnmt.storage.files import as_address, write_lines

log = logging.getLogger(__name__)

GENRES = EVERYDAY, PLANS, DIARY
# Each set's sentences of each genre. As often, few of the pairs are like the text to translate.
SIZES = {"dev": (0, 0, 200), "test": (0, 0, 300), "train": (260, 700, 40), "mono": (0, 0, 3000)}
EXAMPLE = "친구는 어제 해변에서 요가를 했어요."
_DESCRIPTION = (
    f"The demo's corpus is generated. Dev, test and {sum(SIZES['mono']):,} lines of English are "
    f"from a diary, but only {SIZES['train'][-1]} of the {sum(SIZES['train']):,} pairs are. So the "
    'pairs seldom show what English must choose there: "play tennis on the farm", but "do yoga at '
    'the zoo".'
)
_SETTINGS = {
    "source": "ko",
    "target": "en",
    "directions": ["ko-en"],
    # The text has no spans to protect, and markers would nearly double its longest Korean line.
    "segmentation": {"merges": 2000, "markers": False},
    "model": {
        "layers": 1,
        "hidden_size": 64,
        "dropout": 0.1,
        "word_dropout": 0,
        "alignment_biases": False,  # Sentences this short need none, and they take time.
    },
    "training": {
        "steps": 3000,  # Only a bound: each system stops when its dev BLEU does.
        "batch_size": 32,
        "learning_rate": 0.01,
        "validate_every": 100,
        "patience": 3,
        "min_loss_gain": 1,  # The loss goes on falling after BLEU has reached 100.
        "shapes": 1,
        "character_ngrams": False,  # They serve rare words, and the text has none.
    },
    "backtranslation": {"method": "greedy"},  # Validation has already compiled that search.
}


@contextlib.contextmanager
def demo_config(out: Path, overrides: Iterable[str] = ()) -> Iterator[Config]:
    """Writes the corpus into the run folder, and yields a config that reads it.

    If the run is not begun, as when it is refused, the files that were written go again.
    """
    folder = RunFolder(out.resolve(), ("ko", "en"))
    data = {name: str(folder.demo_corpus / name) for name in ("train", "dev", "test")}
    data["monolingual"] = str(folder.demo_corpus / "mono.en")
    config = build_config(schema.override({**_SETTINGS, "data": data}, overrides))
    texts = {folder.demo_corpus / name: lines for name, lines in _texts().items()}
    for path, lines in texts.items():
        if path.exists() and path.read_bytes() != "".join(f"{x}\n" for x in lines).encode():
            raise _other_text(folder, path)
    log.info("%s", _DESCRIPTION)
    new = [path for path in (*texts, folder.demo_corpus, folder.path) if not path.exists()]
    try:
        for path in texts.keys() & set(new):
            write_lines(path, texts[path])
        yield config
    finally:
        for path in () if _is_begun(folder) else new:
            with contextlib.suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()


def _is_begun(folder: RunFolder) -> bool:
    """Returns whether the folder's config.yaml names the demo's corpus."""
    record = folder.record.read_bytes() if folder.record.is_file() else b""
    return folder.demo_corpus.name.encode() in record


def _other_text(folder: RunFolder, path: Path) -> UserError:
    """Returns the refusal of a file in the corpus's place: an earlier demo's, or the user's."""
    if not _is_begun(folder) or folder.is_user_owned(folder.record):
        return UserError(overwrite_refusal(path))
    command = shlex.join(
        ["jaxnmt", "run", as_address(folder.record), "--out", as_address(folder.path)]
    )
    return UserError(
        f"{folder.path} holds a demo whose text differs from this release's. Give another --out "
        f"for the new demo, or go on with that one: {command}"
    )


def _texts() -> dict[str, tuple[str, ...]]:
    """The lines of each file of the corpus, by its name."""
    # One stream for each genre, so that no sentence is in two sets.
    streams = [sentence_pairs(1, genre) for genre in GENRES]
    texts = {}
    for name, sizes in SIZES.items():
        korean, english = zip(*chain(*map(islice, streams, sizes)), strict=True)
        texts[f"{name}.en"] = english
        if name != "mono":
            texts[f"{name}.ko"] = korean
    return texts
