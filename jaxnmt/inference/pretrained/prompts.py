"""How a published model is told the direction: by a language's tag, or by a task's words."""

import logging
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jaxnmt.errors import UserError
from jaxnmt.inference.pretrained.families import Family
from jaxnmt.inference.pretrained.repository import CONFIG, Repository
from jaxnmt.inference.pretrained.tokenizers import TOKENIZER_CONFIG, Side
from jaxnmt.text.languages import english_name, is_same_language, matching_labels, usual_script

log = logging.getLogger(__name__)

_TASK = re.compile(r"translation_([a-z]+)_to_([a-z]+)")


class Prompt(NamedTuple):
    """The pieces before every source, and the one that begins every translation."""

    prefix: tuple[str, ...] = ()
    target_tag: str | None = None


def choose_prompt(
    repository: Repository,
    family: Family,
    side: Side,
    languages: tuple[str, str],
    words: str | None,
) -> Prompt:
    """Returns the prompt for a direction, or refuses a language that the model lacks.

    `side` is the source's tokeniser, and `words` are a user's own prefix for a T5.
    """
    if family == "t5":
        words = _task(repository, side, *languages) if words is None else words
        return Prompt(tuple(side.splitter.split(words)))
    if words is not None:
        raise UserError(f"{repository.name} is no T5, and so takes no prefix. Leave that out.")
    if family == "marian":
        return _marian(repository, side, *languages)
    if repository.read_json(TOKENIZER_CONFIG).get("legacy_behaviour"):
        raise ValueError("its tokeniser has legacy_behaviour, which puts the tags last")
    source, target = (_tag(repository.name, side.tags, each) for each in languages)
    return Prompt((source,), target)


def _task(repository: Repository, side: Side, source: str, target: str) -> str:
    """MADLAD has tags, T5 lists its tasks, and mT5 was taught none."""
    if side.tags:
        _tag(repository.name, side.tags, source)
        return _tag(repository.name, side.tags, target)
    listed: Mapping[str, Any] = repository.read_json(CONFIG).get("task_specific_params") or {}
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


def _marian(repository: Repository, side: Side, source: str, target: str) -> Prompt:
    """Only a model with several target languages has tags, and only for those."""
    settings = repository.read_json(TOKENIZER_CONFIG)
    _check_marian(repository, "reads", settings.get("source_lang"), source)
    is_only_target = is_same_language(str(settings.get("target_lang")), target)
    if side.tags and (_matches(side.tags, target) or not is_only_target):
        return Prompt((_tag(repository.name, side.tags, target),))
    _check_marian(repository, "writes", settings.get("target_lang"), target)
    return Prompt()


def _check_marian(repository: Repository, verb: str, declared: str | None, wanted: str) -> None:
    """A side is declared as one language, or as a group whose members only the card lists."""
    if declared and _is_one_language(declared):
        known = [declared]
    else:
        listed = repository.card.get("language", [])
        known = list(filter(_is_one_language, [listed] if isinstance(listed, str) else listed))
        if len(known) < 2:  # The card names only the group, and the other side's language.
            return
    if not _matches(known, wanted):
        raise UserError(
            f"{repository.name} {verb} {', '.join(known)}, and not {wanted}. "
            "Check --source and --target, or import another model."
        )


def _is_one_language(code: str) -> bool:
    """Returns False for `gem`, `mul`, `ROMANCE` and the like."""
    import langcodes

    return langcodes.tag_is_valid(code) and "language" not in english_name(code).lower()


def _tag(name: str, tags: Mapping[str, str], language: str) -> str:
    found = _matches(tags, language)
    if len(found) > 1:
        script = usual_script(language)
        found = [code for code in found if usual_script(code) == script] or found
    if len(found) > 1:
        raise UserError(f"{name} has {' and '.join(found)} for {language}. Name one of them.")
    if not found:
        near = [code for code in tags if code[0] == language[0]] if len(tags) > 20 else list(tags)
        raise UserError(
            f"{name} has no language {language} ({english_name(language)}). "
            f"Among its {len(tags)} codes are: {', '.join(near or list(tags)[:20]) or 'none'}."
        )
    return tags[found[0]]


def _matches(codes: Iterable[str], language: str) -> list[str]:
    return matching_labels(language, (x for x in codes if is_same_language(language, x)))
