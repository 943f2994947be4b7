"""How a published model is told the direction: by a language's tag, or by a task's words."""

import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jaxnmt.convert.repository import Repository
from jaxnmt.convert.tokenizers import TOKENIZER_CONFIG, HubTokenizer
from jaxnmt.errors import UserError
from jaxnmt.tokenize.languages import (
    base_language,
    english_name,
    is_code,
    is_same_language,
    standard_code,
    usual_script,
)
from jaxnmt.tokenize.pieces import WORD_START

log = logging.getLogger(__name__)

_SMALL100_CODE = "tokenization_small100.py"  # It is never run.
_MARIAN_CODES = {"pob": "pt-BR"}  # OPUS's code, which is another language in ISO 639.
_TASK = re.compile(r"translation_([a-z]+)_to_([a-z]+)")


class Prompt(NamedTuple):
    """The pieces before every source, and the one that begins every translation."""

    prefix: tuple[str, ...] = ()
    target_tag: str | None = None


class PromptOptions(NamedTuple):
    """The user's prefix for a T5, and language tags to use in place of the nearest ones."""

    prefix: str | None = None
    source_tag: str | None = None
    target_tag: str | None = None


def choose_prompt(
    repository: Repository,
    source_tokenizer: HubTokenizer,
    languages: tuple[str, str],
    options: PromptOptions,
) -> Prompt:
    """Returns the prompt for a direction, or refuses a language that the model lacks."""
    name, family, tags = repository.name, repository.family, source_tokenizer.tags
    (source, target), words = languages, options.prefix

    def source_tag() -> str:
        return _tag(name, tags, source, options.source_tag, "--source-tag")

    def target_tag() -> str:
        return _tag(name, tags, target, options.target_tag, "--target-tag")

    if options.source_tag and family != "m2m100" or options.target_tag and not tags:
        raise UserError(f"{name} takes no such tag. Leave that out.")
    if family == "t5":
        if words is None and tags:  # MADLAD is told only the target.
            _tag(name, tags, source, None, None)
            words = target_tag()
        words = _task(repository, source, target) if words is None else words
        return Prompt(tuple(source_tokenizer.splitter.split(words)))
    if words is not None:
        raise UserError(f"{name} is no T5, and so takes no prefix. Leave that out.")
    settings = repository.read_json(TOKENIZER_CONFIG)
    if family == "marian":  # Only a model with several target languages has tags, for those.
        _check_marian(repository, "reads", settings.get("source_lang"), source)
        is_only_target = is_same_language(str(settings.get("target_lang")), target)
        if tags and (options.target_tag or _nearest(tags, target) or not is_only_target):
            return Prompt((target_tag(),))
        _check_marian(repository, "writes", settings.get("target_lang"), target)
        return Prompt()
    if settings.get("legacy_behaviour"):
        raise ValueError("its tokeniser has legacy_behaviour, which puts the tags last")
    if "SMALL100" in str(settings.get("tokenizer_class")) or repository.has(_SMALL100_CODE):
        _tag(name, tags, source, None, None)
        return Prompt((target_tag(),))
    return Prompt((source_tag(),), target_tag())


def _task(repository: Repository, source: str, target: str) -> str:
    """Returns the prefix that T5 lists for a direction, or makes one for mT5, which lists none."""
    listed: Mapping[str, Any] = repository.config.get("task_specific_params") or {}
    tasks = {match.groups(): x for name, x in listed.items() if (match := _TASK.fullmatch(name))}
    for (first, second), task in tasks.items():
        if is_same_language(first, source) and is_same_language(second, target):
            return task["prefix"]
    if tasks:
        raise UserError(
            f"{repository.name} translates {', '.join(map('-'.join, tasks))}, and not "
            f"{source}-{target}. To fine-tune it for that, name the task with --prefix."
        )
    words = f"translate {english_name(source)} to {english_name(target)}:"
    log.warning(
        "%s lists no translation task, so it is given the prefix %r. Fine-tune it before use, or "
        "give the prefix that it was taught with --prefix.",
        *(repository.name, words),
    )
    return words


def _check_marian(repository: Repository, verb: str, declared: str | None, wanted: str) -> None:
    """Refuses a language other than the declared one, or outside the group that the card lists."""
    if declared and _is_one_language(declared):
        known = [declared]
    else:
        listed = repository.card.get("language", [])
        known = list(filter(_is_one_language, [listed] if isinstance(listed, str) else listed))
        if len(known) < 2:  # The card names only the group, and the other side's language.
            return
    if not _nearest(known, wanted):
        raise UserError(
            f"{repository.name} {verb} {', '.join(known)}, and not {wanted}. "
            "Check --source and --target, or import another model."
        )


def _is_one_language(code: str) -> bool:
    """Returns False for `gem`, `mul`, `ROMANCE` and the like."""
    import langcodes

    return langcodes.tag_is_valid(code) and "language" not in english_name(code).lower()


def _tag(
    name: str, tags: Mapping[str, str], language: str, named: str | None, option: str | None
) -> str:
    """Returns the named tag, or else the nearest, which is logged if an `option` can change it."""
    if named:
        found = [code for code, tag in tags.items() if named in (code, tag.lstrip(WORD_START))]
    else:
        found = _nearest(tags, language)
    if not found:
        near = [code for code in tags if code[0] == language[0]] if len(tags) > 20 else list(tags)
        lacks = f"tag {named}" if named else f"language {language} ({english_name(language)})"
        raise UserError(
            f"{name} has no {lacks}. "
            f"Among its {len(tags)} codes are: {', '.join(near or list(tags)[:20]) or 'none'}."
        )
    if option and not named:
        script = usual_script(_MARIAN_CODES.get(found[0], found[0]))
        is_other = usual_script(language).replace("Kore", "Hang") != script.replace("Kore", "Hang")
        log.log(
            logging.WARNING if is_other else logging.INFO,
            "For %s, its tag is %s%s.%s",
            *(language, found[0], f", whose script is {script}" * is_other),
            f" {option} can name another: {', '.join(found[1:])}." * (len(found) > 1),
        )
    return tags[found[0]]


def _nearest(codes: Iterable[str], language: str) -> list[str]:
    """The codes of a language, of its varieties and of its macrolanguage, the nearest first."""
    import langcodes
    from langcodes.data_dicts import MACROLANGUAGES

    def family(code: str) -> str:
        return MACROLANGUAGES.get(base_language(code), base_language(code))

    def distance(code: str) -> tuple[int, ...]:
        spelled, asked = standard_code(_MARIAN_CODES.get(code, code)), standard_code(language)
        offered, wanted = langcodes.get(spelled), langcodes.get(asked)
        return (
            usual_script(spelled) != usual_script(language),
            base_language(spelled) != base_language(language),
            0 if offered.territory == wanted.territory else 1 + bool(offered.territory),
            langcodes.tag_distance(asked, spelled),
            not offered.script,
        )

    def is_related(code: str) -> bool:
        offered, wanted = base_language(_MARIAN_CODES.get(code, code)), base_language(language)
        return offered == wanted or family(offered) == wanted or family(wanted) == offered

    return sorted((x for x in codes if is_code(x) and is_related(x)), key=distance)
