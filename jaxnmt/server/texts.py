"""A request's text or HTML, cut into the lines to translate and what stays between them."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

_ATTRIBUTES = r"""(?=[\s/>]) (?: "[^"]*+" | '[^']*+' | [^"'<>]++ ){0,200}+ >"""
_INLINE = "a|abbr|b|bdi|bdo|cite|data|del|dfn|em|font|i|img|ins|mark|q|s|small|span|strong|sub|sup"
_INLINE += "|time|u|wbr|[a-z]++-[a-z-]++"  # The last is any custom element.
# An element that is left open runs to the end, as in a browser. So no text is read twice.
_MARKUP = re.compile(
    rf"""(?P<code> <(code|kbd|samp|var) {_ATTRIBUTES} .*? (?:</\2\s*>|\Z) )
       | (?P<inline> (?P<start> </? (?:{_INLINE}) ) {_ATTRIBUTES} )
       | <(?P<raw> script|style|pre|textarea|svg|math) {_ATTRIBUTES} .*? (?:</(?P=raw)\s*>|\Z)
       | <!-- .*? (?:-->|\Z) | <[!?][^<>]*+> | </? [a-z][\w:-]*+ {_ATTRIBUTES}""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_WRITTEN_MARKUP = re.compile(r"<code>\d+</code>|<[^<>]*+>|&#?\w{1,30};|[<>&]")


class Cut(NamedTuple):
    """`gaps` go before, between and after the `lines`.

    In HTML, `tags` has each inline tag by the short stand-in that the lines hold for it.
    """

    lines: list[str]
    gaps: list[str]
    tags: dict[str, str] | None = None

    @classmethod
    def of(cls, parts: Iterable[tuple[str, str]], tags: dict[str, str] | None = None) -> "Cut":
        """Returns the cut of stretches of text, each given with what follows it."""
        lines, gaps = [], [[""]]
        for text, after in parts:
            before, line, margin = text.partition(text.strip()) if text.strip() else (text, "", "")
            gaps[-1].append(before)
            if line:
                lines.append(" ".join(line.split()))
                gaps.append([margin])
            gaps[-1].append(after)
        return cls(lines, list(map("".join, gaps)), tags)

    @property
    def prose(self) -> str:
        """The lines as one, without their markup."""
        text = " ".join(self.lines)
        return text if self.tags is None else _WRITTEN_MARKUP.sub(" ", text)

    def join(self, translations: Iterable[str]) -> str:
        """Returns the whole text, with these in place of its lines."""
        lines = ["", *map(self._as_written, translations)]
        return "".join(line + gap for line, gap in zip(lines, self.gaps, strict=True))

    def _as_written(self, line: str) -> str:
        """In HTML, whatever the model wrote is escaped. Only the source's tags are markup."""
        if (tags := self.tags) is None:
            return line

        def restored(found: re.Match[str]) -> str:
            is_entity = found[0][0] == "&" and found[0] != "&"
            return found[0] if is_entity else tags.get(found[0], html.escape(found[0], quote=False))

        return _WRITTEN_MARKUP.sub(restored, line)


def cut_text(text: str) -> Cut:
    """Cuts plain text at its line ends, which stay with their margins."""
    return Cut.of((line, "") for line in text.splitlines(keepends=True))


def cut_html(fragment: str) -> Cut:
    """Cuts HTML at every tag but the inline ones. Code, scripts and attributes are kept."""
    parts, tags, run, position = [], dict[str, str](), list[str](), 0
    for found in _MARKUP.finditer(fragment):
        run.append(_escaped(fragment[position : found.start()]))
        position = found.end()
        if not (found["code"] or found["inline"]):
            parts.append(("".join(run), found[0]))
            run.clear()
            continue
        if found["code"]:
            stand_in = f"<code>{len(tags)}</code>"
        else:
            is_bare = found[0] == f"{found['start']}>"
            stand_in = found[0] if is_bare else f"{found['start']} n={len(tags)}>"
        tags[stand_in] = found[0]
        run.append(stand_in)
    parts.append(("".join([*run, _escaped(fragment[position:])]), ""))
    return Cut.of(parts, tags)


def _escaped(text: str) -> str:
    """A bracket that is part of no tag must not pass for a stand-in."""
    return text.replace("<", "&lt;").replace(">", "&gt;")
