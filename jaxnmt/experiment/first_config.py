"""A short, commented config for a user's files, whose roles are read from their names."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxnmt import files, remote
from jaxnmt.config import Config, Entry, build_config
from jaxnmt.data.corpus import Corpus, stem_of
from jaxnmt.data.inputs import open_inputs
from jaxnmt.data.prepare import default_merges
from jaxnmt.data.tables import TABLE_SUFFIXES
from jaxnmt.errors import UserError
from jaxnmt.presets import preset_for, preset_name

# A file whose name holds one of these words has that role. Any other pairs are for training.
ROLES = {
    "monolingual": {"mono", "monolingual"},
    "dev": {"dev", "val", "valid", "validation", "newsdev"},
    "test": {"test", "newstest"},
}
HELD_OUT_SHARE, MOST_HELD_OUT = 20, 2000  # Dev and test each get a twentieth of the pairs.
_NOT_LANGUAGES = ("txt", "md", "zip", "tar", "tgz", "sgm", "xml", "tmx", "xls", "pdf", "log", "yml")


class Wishes(NamedTuple):
    source: str | None = None
    target: str | None = None
    architecture: str = "luong_lstm"
    encoding: str = "utf-8"


def first_config(given: Sequence[Path], monolingual: Sequence[Path], wishes: Wishes) -> list[str]:
    """The config's lines. Every file has been read through as `run` will read it."""
    paths = list(dict.fromkeys(path for each in given for path in _files_in(each)))
    texts = [path for each in monolingual for path in _files_in(each)]
    source, target = _languages([x for x in paths if x not in texts], wishes)
    data = _entries([x for x in paths if x not in texts], (source, target))
    data["monolingual"] += map(_named, texts)
    if not data["train"]:
        raise UserError(
            f"No file holds pairs to train on. Give two with one stem, such as train.{source} "
            f"and train.{target}, or a .tsv or .csv table."
        )
    settings = {"source": source, "target": target, "model": {"architecture": wishes.architecture}}
    used = {role: entries for role, entries in data.items() if entries}
    config = build_config(settings | {"data": {"dev": "1", "encoding": wishes.encoding} | used})
    with open_inputs(config, tokenizes=False) as inputs:
        sizes = {"train": inputs.check()}
        sizes |= {k: x.check() for k, x in inputs.held_out.items() if isinstance(x, Corpus)}
        sizes["monolingual"] = sum(each.check() for each in inputs.monolingual.values())
    return _lines(config, data, sizes)


def _files_in(pattern: Path) -> list[Path]:
    """A folder stands for those of its files that look like a corpus."""
    found = []
    for path in files.find_files(pattern):
        if path.is_dir():
            inside = (x for x in sorted(path.iterdir()) if x.is_file() and x.name[0] != ".")
            found += [x for x in inside if _language(x) or _is_table(x)]
        elif not path.is_file():
            raise UserError(f"{files.display_name(path)} cannot be read again. Save it as a file.")
        elif path.suffix != ".domain":
            found.append(path)
    return found


def _is_table(path: Path) -> bool:
    return files.plain_suffix(path) in TABLE_SUFFIXES


def _language(path: Path) -> str | None:
    code = files.plain_suffix(path)[1:]
    is_code = re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]{1,8})?", code) and code not in _NOT_LANGUAGES
    return code if is_code and not _is_table(path) else None


def _languages(paths: Sequence[Path], wishes: Wishes) -> tuple[str, str]:
    """Unless it is named, the source is the first file's language, and never English."""
    source, target = (x and x.lower() for x in wishes[:2])
    found = [x for x in dict.fromkeys(map(_language, paths)) if x and x not in (source, target)]
    if source and target:
        return source, target
    if len(found) != (not source) + (not target):
        raise UserError(
            f"The files' extensions name {', '.join(found) or 'no language'}, where two "
            "languages are needed. Name them with --source and --target."
        )
    found.sort(key=lambda language: language == "en")
    return source or found[0], target or found[-1]


def _entries(paths: Sequence[Path], languages: tuple[str, str]) -> dict[str, list[Entry]]:
    data: dict[str, list[Entry]] = {role: [] for role in ("train", *ROLES)}
    stems: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in paths:
        if _is_table(path):
            data[_role(path)].append(_named(path))
        elif (language := files.plain_suffix(path)[1:]) in languages:
            stems[stem_of(path)][language] = path
        else:
            raise UserError(
                f"{path} is in neither {' nor '.join(languages)}, by its name. "
                "Leave it out, or end its name with its language."
            )
    for stem, sides in stems.items():
        role = _role(stem)
        if role == "monolingual" or (role == "train" and len(sides) == 1):
            data["monolingual"] += map(_named, sides.values())
        else:
            data[role].append(_named(stem))
    return data


def _role(path: Path) -> str:
    words = set(re.findall("[a-z]+", path.name.lower()))
    return next((role for role, names in ROLES.items() if words & names), "train")


def _named(path: Path) -> str:
    """A stem that is all digits would be taken for a number of pairs."""
    name = remote.shown(path)
    return f"./{name}" if name.isdecimal() else name


def _lines(config: Config, data: dict[str, list[Entry]], sizes: dict[str, int]) -> list[str]:
    drawn = min(max(sizes["train"] // HELD_OUT_SHARE, 1), MOST_HELD_OUT)
    pairs = sizes["train"] - drawn * sum(not data[role] for role in ("dev", "test"))
    if pairs < 1:
        raise UserError(f"{sizes['train']} pairs are too few to train on. Give more.")
    sized = preset_for(config.model, pairs).sized(config.model)

    def entry(role: str, purpose: str) -> str:
        if data[role]:
            unit = "lines" if role == "monolingual" else "pairs"
            return f"  {role}: {_yaml(data[role])}    # {sizes[role]:,} {unit} {purpose}."
        if role == "monolingual":
            return f"  # monolingual: [news.{config.target}]    # Add text {purpose}."
        return f"  {role}: {drawn}    # So many pairs are drawn from train {purpose}."

    return [
        "# Paths start from the folder in which you run jaxnmt. Both directions are trained.",
        f"source: {config.source}",
        f"target: {config.target}",
        "data:",
        entry("train", "to learn from"),
        entry("dev", "to choose the best model"),
        entry("test", "for the final scores"),
        entry("monolingual", "to back-translate"),
        *[f"  encoding: {_yaml(config.data.encoding)}"] * (config.data.encoding != "utf-8"),
        "segmentation:",
        f"  merges: {default_merges(pairs)}    # Fewer pairs need a smaller vocabulary.",
        "model:",
        f"  architecture: {config.model.architecture}    # luong_lstm, bahdanau_gru, transformer.",
        f"  preset: {preset_name(pairs)}    # Depth {sized.layers}, width {sized.hidden_size}.",
        "# Training stops when dev BLEU does. docs/configuration.md lists every key.",
    ]


def _yaml(value: Any) -> str:
    """JSON is YAML too, and quotes whatever a name holds."""
    return json.dumps(value, ensure_ascii=False)
