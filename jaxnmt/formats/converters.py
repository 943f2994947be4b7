"""The documents that localisers' own tools take to PO or XLIFF and back, so that we need not."""

from pathlib import Path
from shlex import quote
from typing import NamedTuple

from jaxnmt.errors import UserError


class Converter(NamedTuple):
    """A kind of document, and a tool's commands. `options` go to both of them."""

    name: str
    suffixes: tuple[str, ...]
    to: str
    back: str
    options: str = ""

    def refusal(self, path: Path, languages: tuple[str, str]) -> UserError:
        """Returns the error that gives the commands for a file."""
        source, target = languages
        given, out = quote(str(path)), quote(str(path.with_suffix(f".{target}{path.suffix}")))
        if self.to == "tikal":
            tool, ours = "Okapi", quote(f"{path}.xlf")
            first = f"tikal -x {given} -sl {source} -tl {target}"
            middle = f"-o new.xlf && mv new.xlf {ours}"
            last = f"tikal -m {ours} -sl {source} -tl {target}"
        else:
            tool, ours = "Translate Toolkit", quote(f"{path}.po")
            done = quote(f"{path}.{target}.po")
            first, middle = f"{self.to} {self.options}-i {given} -o {ours}", f"-o {done}"
            last = f"{self.back} {self.options}--fuzzy -t {given} -i {done} -o {out}"
        return UserError(
            f"{path} is {self.name}, whose markup a translation by lines would break. Convert it "
            f"with {tool}:\n  {first}\n  jaxnmt translate MODEL -i {ours} {middle}\n  {last}\n"
            "To translate it line by line all the same, give --format text."
        )


ANDROID = Converter("Android's XML", (), "android2po", "po2android")
CONVERTERS = (
    Converter("Markdown", (".md", ".markdown"), "md2po", "po2md", "--no-code-blocks "),
    Converter("HTML", (".html", ".htm", ".xhtml"), "html2po", "po2html"),
    Converter("JSON", (".json",), "json2po", "po2json"),
    Converter("YAML", (".yaml", ".yml"), "yaml2po", "po2yaml"),
    Converter("Apple's strings", (".strings",), "prop2po", "po2prop", "--personality strings "),
    Converter("Java's properties", (".properties",), "prop2po", "po2prop"),
    Converter(
        "an Office file", (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp"), "tikal", "tikal"
    ),
)
