"""Turning the addresses that a config names into local paths."""

import dataclasses
from pathlib import Path

from jaxnmt.config.sections import Config, Entry, Models, Names
from jaxnmt.corpus.downloads import is_url
from jaxnmt.corpus.entries import names_table
from jaxnmt.corpus.pairing import sides_of_stem
from jaxnmt.storage.mirror import Mirror


def localized(config: Config, mirror: Mirror) -> Config:
    """Fetches the config's remote files, and returns it with the paths of their copies."""

    def file(name: str) -> str:
        return name if is_url(name) or name.isdecimal() else _text(mirror.fetch(name))

    def files(names: Names) -> Names:
        return file(names) if isinstance(names, str) else tuple(map(file, names))

    def pairs(entry: Entry) -> Entry:
        if isinstance(entry, dict):
            return {
                k: x if "table" in entry and k != "table" else files(x) for k, x in entry.items()
            }
        if is_url(entry) or entry.isdecimal() or names_table(entry):
            return file(entry)
        for code in {*(x[0] for x in config.languages), "d"}:  # The sides, and STEM.domain.
            mirror.fetch(f"{entry}.[{code}{code.upper()}]*")
        stem = _text(mirror.place(entry))
        if not all(sides_of_stem(stem, config.languages)):
            mirror.fetch(f"{entry}.*")  # A code may be spelled otherwise, as spa is for es.
            mirror.fetch(entry)  # Or one file holds both languages.
        return stem

    def text(entry: Entry) -> Entry:
        return {k: files(x) for k, x in entry.items()} if isinstance(entry, dict) else file(entry)

    def models(names: Models | None) -> Models | None:
        if isinstance(names, dict):
            return {label: file(name) for label, name in names.items() if name}
        return names and files(names)

    data, settings, replace = config.data, config.backtranslation, dataclasses.replace
    codes, start = config.segmentation.codes, config.training.init_from
    parallel = {x: tuple(map(pairs, getattr(data, x))) for x in ("train", "dev", "test")}
    synthetic = data.synthetic and {k: tuple(map(pairs, x)) for k, x in data.synthetic.items()}
    data = replace(data, monolingual=tuple(map(text, data.monolingual)), synthetic=synthetic)
    given = {x: tuple(map(file, getattr(settings, x))) for x in ("baselines", "jobs")}
    return replace(
        config,
        data=replace(data, **parallel),  # type: ignore[arg-type]
        segmentation=replace(config.segmentation, codes=codes and file(codes)),
        training=replace(config.training, init_from=models(start)),
        backtranslation=replace(settings, models=models(settings.models), **given),  # type: ignore[arg-type]
    )


def _text(path: Path) -> str:
    """A stem that is all digits would be taken for a number of pairs."""
    return f"./{path}" if str(path).isdecimal() else str(path)
