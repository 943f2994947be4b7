"""A short, commented config for a user's files, whose roles are read from their names."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from jaxnmt.config.presets import PRESETS
from jaxnmt.config.sections import Config, Entry, build_config, language_code
from jaxnmt.corpus.discovery import ROLES, File, find_columns, find_files
from jaxnmt.corpus.entries import Corpus
from jaxnmt.data.inputs import open_inputs
from jaxnmt.errors import UserError
from jaxnmt.formats.pairs import NoColumns
from jaxnmt.formats.registry import PAIR_SUFFIXES, pair_file
from jaxnmt.formats.tables import TABLE_SUFFIXES, Table
from jaxnmt.model_store import WEIGHTS, ModelFolder
from jaxnmt.storage import files
from jaxnmt.tokenize.languages import base_language, is_same_language, language_of, names_both

log = logging.getLogger(__name__)

HELD_OUT_SHARE, MOST_HELD_OUT = 20, 2000  # Dev and test each get a twentieth of the pairs.
SAMPLE_PAIRS = 1000
FEW_PAIRS = 20_000  # With fewer, a starting model is advised.
LARGE_MODEL_BYTES = 2 * 10**9  # Training every weight of a larger one would fill a 16 GB card.
ADAPTER_RANK = 16

Languages = tuple[str, str]
Entries = dict[str, list[Entry]]  # By role.


class Overrides(NamedTuple):
    """The flags of `init`. `columns` are the source's and the target's, with a comma between."""

    source: str | None = None
    target: str | None = None
    architecture: str = "luong_lstm"
    encoding: str = "utf-8"
    columns: str | None = None
    misaligned: str = "refuse"
    start: Path | None = None


def first_config(
    given: Sequence[Path], monolingual: Sequence[Path], overrides: Overrides
) -> list[str]:
    """Returns the config's lines. Every file has been read through as `run` will read it."""
    named = {"--source": overrides.source, "--target": overrides.target}
    wanted = [code and language_code(code, flag) for flag, code in named.items()]
    start = _open_start(overrides.start, *wanted) if overrides.start else None
    wanted = list(start.languages) if start else wanted
    found, others = (find_files(each, wanted, overrides.encoding) for each in (given, monolingual))
    taken = {file.path.resolve() for file in others}
    found = [file for file in found if file.path.resolve() not in taken]
    languages = source, target = _languages(found, *wanted)
    data = _entries(found, languages, overrides)
    texts = []
    for file in others:
        if language := _language(file, languages):
            texts.append(_text_entry(file, language))
        else:
            _leave_out(file, languages)
    if monolingual and not texts:
        raise UserError(f"No file of --monolingual has a name that ends in .{source} or .{target}.")
    data["monolingual"] += texts
    if not data["train"]:
        raise UserError(
            f"No file holds pairs to train on. Give two with one stem, such as train.{source} "
            f"and train.{target}, or one that holds both, such as a table."
        )
    used = {role: entries for role, entries in data.items() if entries}
    config = build_config(
        {
            "source": source,
            "target": target,
            "data": {"dev": "1", "encoding": overrides.encoding} | used,
            "cleaning": {"misaligned": overrides.misaligned},
            "model": {"architecture": overrides.architecture},
        }
    )
    sizes = _check(config)
    if not start and sizes["train"] < FEW_PAIRS:
        log.info(
            "%s pairs are few to learn a language from. If a published model knows these two, "
            "import it with `jaxnmt import`, and give its folder to `init --from`.",
            f"{sizes['train']:,}",
        )
    return [*_data_lines(config, data, sizes), *_model_lines(config, start)]


def _open_start(path: Path, source: str | None, target: str | None) -> ModelFolder:
    """Returns the model to fine-tune, unless it translates other languages than those named."""
    if not path.exists():
        raise UserError(
            f"--from is {path}, which does not exist. Give a model folder: `jaxnmt import` makes "
            "one from a name on the hub."
        )
    start = ModelFolder.open(path)
    for flag, code, its in zip(
        ("--source", "--target"), (source, target), start.languages, strict=True
    ):
        if code and not is_same_language(code, its):
            raise UserError(
                f"{flag} is {code}, but {path} translates {' to '.join(start.languages)}. "
                "Give a model of the direction that you want."
            )
    return start


def _check(config: Config) -> dict[str, int]:
    """Reads everything through, shows the first pair, and returns each role's size."""
    with open_inputs(config, tokenizes=False) as inputs:
        sizes = {"train": inputs.check()}
        sample = [record.sides for record in islice(inputs.train, SAMPLE_PAIRS)]
        inputs.check_sides("train", sample)
        for language, line in zip(config.languages, sample[0], strict=True):
            log.info("The first %s line: %.70r", language, line)
        sizes |= {k: x.check() for k, x in inputs.held_out.items() if isinstance(x, Corpus)}
        return sizes | {"monolingual": sum(x.check() for x in inputs.monolingual.values())}


def _languages(found: Sequence[File], source: str | None, target: str | None) -> Languages:
    """Returns the source and the target. An unnamed source is `.src`'s, or else not English."""
    if source and target:
        if source == target:
            raise UserError(f"--source and --target are both {source}. Name two languages.")
        return source, target
    coded = [file for file in found if file.code]
    sides = Counter(file.stem for file in coded)
    paired = [file for file in coded if sides[file.stem] > 1] or coded
    paired.sort(key=lambda x: x.side if x.side is not None else base_language(x.code or "") == "en")
    codes = [
        x for x in dict.fromkeys(file.code for file in paired) if x and x not in (source, target)
    ]
    if len(codes) != (needed := (not source) + (not target)):  # One may be spelled in two ways.
        known = [x for x in (source, target) if x]
        codes = [
            code
            for index, code in enumerate(codes)
            if not any(is_same_language(code, x) for x in known + codes[:index])
        ]
    if len(codes) != needed:
        raise UserError(
            f"The files' extensions name {', '.join(codes) or 'no language'}, where two "
            "languages are needed. Name them with --source and --target."
        )
    return source or codes[0], target or codes[-1]


def _language(file: File, languages: Languages) -> str | None:
    """Returns the language of a file that holds one side. `corpus.de-en` holds both."""
    if file.code and not names_both(file.code, languages):
        return language_of(file.code, languages)
    return None


def _entries(found: Iterable[File], languages: Languages, overrides: Overrides) -> Entries:
    data: Entries = {role: [] for role in ROLES}
    stems: dict[Path, dict[str, File]] = defaultdict(dict)
    for file in found:
        if language := _language(file, languages):
            # WMT gives each language as both a source and a reference.
            if language not in stems[file.stem] or file.side == languages.index(language):
                stems[file.stem][language] = file
        elif entry := _pairs_entry(file, languages, overrides):
            data[file.role].append(entry)
    for stem, sides in stems.items():
        role = next(iter(sides.values())).role
        if role == "monolingual" or (role == "train" and len(sides) == 1):
            data["monolingual"] += [_text_entry(file, x) for x, file in sides.items()]
        elif all(file.ends_with_its_code for file in sides.values()):
            data[role].append(f"./{stem}" if str(stem).isdecimal() else str(stem))  # Not a size.
        elif len(sides) == 2:
            data[role].append({language: str(sides[language].path) for language in languages})
        else:
            raise UserError(f"{next(iter(sides.values())).path} has no other side. Add it.")
    return data


def _text_entry(file: File, language: str) -> Entry:
    return str(file.path) if file.ends_with_its_code else {language: str(file.path)}


def _pairs_entry(file: File, languages: Languages, overrides: Overrides) -> Entry | None:
    """Returns the entry for a file that holds both languages. Any other is left out or refused."""
    path, suffix = file.path, files.plain_suffix(file.path)
    may_be_table = suffix == ".txt" or names_both(suffix[1:], languages)
    if not path.is_file() or not (
        suffix in PAIR_SUFFIXES
        or (file.is_named and overrides.columns)
        or ((file.is_named or may_be_table) and _is_table(file, languages, overrides.encoding))
    ):
        _leave_out(file, languages)
        return None
    try:
        reader = pair_file(path, languages, None, overrides.encoding)
        if columns := _named_columns(overrides.columns) or find_columns(reader):
            return {"table": str(path), **dict(zip(languages, columns, strict=True))}
        if not reader.names_its_languages():
            Corpus((reader,)).check()
        if path.suffix:
            return str(path)
        raise UserError(f"{path} would be taken for a stem. End its name with .tsv.")
    except NoColumns as error:
        if file.is_named or suffix in TABLE_SUFFIXES:
            cure = "If it holds both languages, name their columns with --columns, source first."
            raise UserError(f"{error.cause} {cure}") from None
        log.warning("%s It is left out.", error.cause)
        return None


def _is_table(file: File, languages: Languages, encoding: str) -> bool:
    try:
        return Table(file.path, languages, None, encoding).is_plainly_a_table()
    except UserError:  # A folder's notes may be in any encoding.
        if file.is_named:
            raise
        return False


def _named_columns(text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    first, _, second = (each.strip() for each in text.partition(","))
    if not (first and second):
        raise UserError(f"--columns is {text!r}; give two headings or numbers, as in 2,1.")
    return first, second


def _leave_out(file: File, languages: Languages) -> None:
    cause = f"{file.path} is in neither {' nor '.join(languages)}, by its name."
    if file.is_named:
        raise UserError(f"{cause} Leave it out, or end its name with its language.")
    log.warning("%s It is left out.", f"{file.path} is a folder." if file.path.is_dir() else cause)


def _data_lines(config: Config, data: Entries, sizes: dict[str, int]) -> list[str]:
    drawn = min(max(sizes["train"] // HELD_OUT_SHARE, 1), MOST_HELD_OUT)
    pairs = sizes["train"] - drawn * sum(not data[role] for role in ("dev", "test"))
    if pairs < 1:
        raise UserError(f"{sizes['train']} pairs are too few to train on. Give more.")
    misaligned = config.cleaning.misaligned

    def entry(role: str, purpose: str) -> str:
        if data[role]:
            unit = "lines" if role == "monolingual" else "pairs"
            entries = files.as_address(_yaml(data[role]))  # Not the local copies of remote files.
            return f"  {role}: {entries}    # {sizes[role]:,} {unit} {purpose}."
        if role == "monolingual":
            return f"  # monolingual: [news.{config.target}]    # Add text {purpose}."
        return f"  {role}: {drawn}    # So many pairs are drawn from train {purpose}."

    return [
        "# Paths start from the folder in which you run jaxnmt.",
        f"source: {config.source}",
        f"target: {config.target}",
        "data:",
        entry("train", "to learn from"),
        entry("dev", "to choose the best model"),
        entry("test", "for the final scores"),
        entry("monolingual", "to back-translate"),
        *[f"  encoding: {_yaml(config.data.encoding)}"] * (config.data.encoding != "utf-8"),
        *[f"cleaning: {{misaligned: {misaligned}}}"] * (misaligned != "refuse"),
    ]


def _model_lines(config: Config, start: ModelFolder | None) -> list[str]:
    last = "# Training stops when dev stops gaining. docs/configuration.md lists every key."
    if not start:
        return [
            "model:    # Both directions are trained. The corpus decides the sizes.",
            f"  architecture: {config.model.architecture}    # {', '.join(PRESETS)}.",
            last,
        ]
    is_large = (start.path / WEIGHTS).stat().st_size > LARGE_MODEL_BYTES
    return [
        f"directions: [{'-'.join(start.languages)}]",
        "training:",
        f"  init_from: {files.as_address(_yaml(str(start.path)))}    # The model to fine-tune.",
        f"  {'' if is_large else '# '}lora_rank: {ADAPTER_RANK}    # Adapters need less memory.",
        last,
    ]


def _yaml(value: Any) -> str:
    """Returns the value as JSON, which is YAML too, and quotes whatever a name holds."""
    return json.dumps(value, ensure_ascii=False)
