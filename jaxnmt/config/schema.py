"""From YAML to frozen dataclasses, whose types say how each value is read."""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml

from jaxnmt.errors import UserError
from jaxnmt.storage.files import read_raw_lines
from jaxnmt.storage.manifests import as_json

T = TypeVar("T")

MAX_YAML_CHARACTERS = 200_000
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclasses.dataclass(frozen=True)
class Between:
    """The inclusive bounds of a number, for `Annotated`."""

    low: float
    high: float


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text: YAML 1.1 would misread `1e-4`, `2:1` and Norwegian's `no`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = self.construct_scalar(key_node).strip().lower()
            if key in mapping:
                raise yaml.MarkedYAMLError(None, None, f"{key} is given twice", key_node.start_mark)
            mapping[key] = self.construct_object(value_node, deep)
        return mapping


def parse_yaml(text: str, origin: str) -> Any:
    """Returns YAML's content with every scalar left as text. Errors name `origin`."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(
            f"{origin}{line}: {error.problem}. Write `key: value`, indent with spaces, "
            "and put single quotes round a value with odd characters."
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise UserError(f"{origin} is not YAML. Save it as plain UTF-8 text.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Returns a config file's settings as nested mappings, with dotted keys expanded."""
    lines, size = [], 0
    for line in read_raw_lines(path, hint="Save it as UTF-8."):
        lines.append(line.replace("\xa0", " ").rstrip())
        if (size := size + len(line) + 1) > MAX_YAML_CHARACTERS:
            raise UserError(f"{path} is over {MAX_YAML_CHARACTERS:,} characters. Is it a config?")
    content = parse_yaml("\n".join(lines), str(path))
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no settings. Write them as `key: value` lines.")
    return merge({}, content)


def dump_yaml(content: object) -> str:
    """Returns the YAML of a value that JSON can hold, without its last line end."""
    return yaml.safe_dump(as_json(content), sort_keys=False, allow_unicode=True).rstrip()


def override(settings: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Returns the settings after assignments such as `training.steps=50`."""
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not 0 < len(key) < 200:
            raise UserError(f"{assignment!r} is not KEY=VALUE, as in training.steps=50.")
        parsed = parse_yaml(value, key) if value.lstrip()[:1] in tuple("[{'\"") else value
        settings = _assign(settings, key.strip().lower().split("."), parsed)
    return dict(settings)


def merge(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings after changes, whose keys may be nested or dotted."""
    for key, value in changes.items():
        if _is_null(value) and isinstance(settings.get(key), Mapping):
            continue  # A section's heading with nothing under it.
        if isinstance(value, Mapping) and "." not in key:  # A section keeps its other keys.
            settings = merge(settings, {f"{key}.{name}": item for name, item in value.items()})
        else:
            settings = _assign(settings, key.split("."), value)
    return dict(settings)


def _assign(tree: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    tree = tree if isinstance(tree, Mapping) else {}
    return {**tree, keys[0]: _assign(tree.get(keys[0]), keys[1:], value)}


def build(cls: type[T], settings: Any, key: str = "") -> T:
    """Fills a dataclass, refusing unknown keys, missing keys and values of the wrong kind."""
    settings, prefix = settings or {}, f"{key}." if key else ""
    fields = {field.name: field for field in _fields(cls)}
    if not isinstance(settings, Mapping):
        raise UserError(f"{key} must be a section, with keys among: {', '.join(fields)}.")
    for name in settings:
        if name not in fields:
            raise UserError(f"Unknown key {prefix}{name}. {_suggest(name, cls, prefix)}")
    for name, field in fields.items():
        if name not in settings and field.default is dataclasses.MISSING:
            raise UserError(f"The key {prefix}{name} is required. Add it to the config.")
    values = {n: _convert(fields[n].type, value, prefix + n) for n, value in settings.items()}
    return cls(**values)


def keys_of(cls: Any) -> list[str]:
    """Returns every dotted key that a dataclass accepts."""
    keys = []
    for field in _fields(cls):
        if dataclasses.is_dataclass(field.type):
            keys += [f"{field.name}.{key}" for key in keys_of(field.type)]
        else:
            keys.append(field.name)
    return keys


def _fields(cls: Any) -> list[dataclasses.Field]:
    """A field that is left out of comparisons is no setting."""
    return [field for field in dataclasses.fields(cls) if field.compare]


def _suggest(name: str, cls: Any, prefix: str) -> str:
    here = [field.name for field in _fields(cls)]
    known = {key.rpartition(".")[2]: key for key in [*reversed(keys_of(cls)), *here]}
    if near := difflib.get_close_matches(name.rpartition(".")[2], known, 1):
        return f"Did you mean {prefix}{known[near[0]]}?"
    return f"The keys here are: {', '.join(here)}."


def _convert(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return value
    if dataclasses.is_dataclass(kind):
        return build(typing.cast(type, kind), value, key)
    if origin in (typing.Union, types.UnionType):
        if type(None) in arguments and (value is None or _is_null(value)):
            return None
        shape: type = tuple if isinstance(value, list | tuple) else str
        if isinstance(value, Mapping):
            shape = dict
        chosen = next((x for x in arguments if typing.get_origin(x) is shape), arguments[0])
        return _convert(chosen, value, key)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [] if _is_null(value) else [value]
        return tuple(_convert(arguments[0], item, key) for item in items)
    if origin is dict:
        if not isinstance(value, Mapping):
            raise UserError(f"{key} must be a mapping, written as {{name: value}}.")
        return {name: _convert(arguments[1], item, f"{key}.{name}") for name, item in value.items()}
    if origin is Annotated:
        number, bounds = _convert(arguments[0], value, key), arguments[1]
        if not bounds.low <= number <= bounds.high:
            raise UserError(f"{key} is {number}; it must be from {bounds.low} to {bounds.high:,}.")
        return number
    if isinstance(value, Mapping | list | tuple):
        raise UserError(f"{key} takes a single value, not a list or a section.")
    return _convert_scalar(kind, str(value).strip(), key)


def _is_null(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in ("", "~", "null", "auto")


def _convert_scalar(kind: Any, text: str, key: str) -> Any:
    if kind is str:
        if not text or "\0" in text:
            raise UserError(f"{key} has no usable value. Give it one.")
        return text
    if kind is bool or typing.get_origin(kind) is Literal:
        choices = _BOOLEANS if kind is bool else {name: name for name in typing.get_args(kind)}
        if text.lower() not in choices:
            raise UserError(f"{key} is {text!r}; use one of: {', '.join(choices)}.")
        return choices[text.lower()]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        example = "a whole number, as in 16000" if kind is int else "a number, as in 0.2 or 1e-4"
        raise UserError(f"{key} is {text!r}; write {example}.")
    return kind(number)
