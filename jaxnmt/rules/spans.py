"""Spans, and finding those that are syntax: what a program will parse, so that it must not change.

Every repeat below is bounded, or cannot start again inside itself, so a search takes linear time.
"""

import bisect
import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import regex

from jaxnmt.rules.conventions import conventions_of
from jaxnmt.tokenize.units import MARKERS

# The last three are no syntax: a glossary's term, a word that a model cannot spell, and a value.
Kind = Literal["code", "address", "placeholder", "escape", "tag", "mark", "term", "word", "value"]


class Span(NamedTuple):
    """A stretch of a line, and the `text` that its translation must have for it."""

    start: int
    end: int
    kind: Kind
    text: str

    @property
    def is_word(self) -> bool:
        """Whether it has a part in the sentence's grammar, which a tag or an emoji has not."""
        return self.kind not in ("tag", "mark")

    @property
    def is_syntax(self) -> bool:
        """Whether it must come out exactly as often as it went in."""
        return self.kind not in ("term", "word", "value")

    @property
    def is_unmistakable(self) -> bool:
        """Whether it is surely syntax, as `%s` is and as Turkish's %5 is not."""
        return bool(_UNMISTAKABLE.fullmatch(self.text))

    @property
    def key(self) -> str:
        """What two spans share if they are the same to a program.

        The words of a link may be translated, and an argument may be given its number.
        """
        if self.kind == "code" and (link := _LINK.fullmatch(self.text)):
            role, words, target, ending = link.groups("")
            is_prose = role in _PROSE_ROLES
            return f"{role}`{'' if is_prose else target.removesuffix('_') or words}`{ending}"
        if self.kind == "tag":
            return _PROSE_ATTRIBUTE.sub("", self.text)
        if self.text in ("-", "–", "—"):
            return "-"
        return re.sub(r"(?<=[%*])\d+\$", "", self.text) if self.text[0] == "%" else self.text

    def moved(self, by: int) -> "Span":
        """Returns the same span, so many characters further on."""
        return Span(self.start + by, self.end + by, self.kind, self.text)


class Sentence(NamedTuple):
    """Text with its spans. It ends in a space if the next one was set off by one."""

    text: str
    spans: Sequence[Span] = ()

    def cut(self, offsets: Sequence[int]) -> Iterator["Sentence"]:
        """Yields the parts between offsets, which rise and lie inside no span."""
        start = first = 0
        for end in [*offsets, len(self.text)]:
            last = first
            while last < len(self.spans) and self.spans[last].start < end:
                last += 1
            yield Sentence(self.text[start:end], [x.moved(-start) for x in self.spans[first:last]])
            start, first = end, last

    def plain(self) -> str:
        """Returns the text with a space in place of each span."""
        return self.replace_spans(lambda span: " ")

    def prose(self) -> str:
        """Returns the text with each span but the values blanked out, so that no offset moves."""
        return self.replace_spans(
            lambda x: self.text[x.start : x.end] if x.kind == "value" else BLANK * (x.end - x.start)
        )

    def replace_spans(self, new: Callable[[Span], str]) -> str:
        """Returns the text with `new(span)` in place of each span."""
        parts, position = [], 0
        for span in self.spans:
            parts += [self.text[position : span.start], new(span)]
            position = span.end
        return "".join([*parts, self.text[position:]]) if parts else self.text


DEEPEST = 100  # A closing tag is looked for among so many open ones.
BLANK = "\0"  # It is no space, or the digits on its two sides could pass for one number.
PRINTF = r"""%(?:\d{1,2}\$|\(\w{1,60}\))? [-+\#0']{0,3} (?:\d{1,3}|\*(?:\d{1,2}\$)?)?
             (?:\.(?:\d{1,3}|\*(?:\d{1,2}\$)?))?
             (?: (?:hh?|ll?|[zjtLq])? [sdifFeEgGxXoucrp@] | <PRI\w{2,12}> )"""
_STRFTIME = r"%[-_]?[aAbBCDhHIjklmMnPRSTUVwWyYzZ](?![A-Za-z])"
_CASED = r"\p{Lu}\p{Ll}0-9"  # A caseless letter may begin the next word, as Korean's particles do.
_URL = rf"""(?: [{_CASED}_.~:/?\#@!$&'*+,;=%-] | \([^\s()]{{0,200}}\)
               | (?<=[/=\#_]) \p{{Lo}}++ )*  (?<![.,;:!?'*])"""
_SUFFIXES = "txt|md|csv|tsv|log|ini|cfg|conf|toml|ya?ml|json|xml|html?|css|js|py|sh|exe|zip|pdf"
_SUFFIXES += "|docx?|xlsx?|pptx?|png|jpe?g|gif|svg"
_ICU_TYPES = "number|date|time|spellout|ordinal|duration"
_PICTURE = r"\p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*+"
_PATTERNS = {
    "address": rf"""(?<![{_CASED}._%+-]) (?:
                  (?: [A-Za-z]{{2,10}}:// | www\. ) (?=[{_CASED}/]) {_URL}
                | (?:mailto:)? [{_CASED}._%+-]{{1,64}}+ @ [{_CASED}-]++ (?:\.[{_CASED}-]++)++
                | (?:[{_CASED}-]{{1,63}}+\.){{1,5}} (?:com|org|net|edu|gov|io|kr|uk|de|ru|jp)
                  (?![{_CASED}]) (?:/{_URL})?
                | (?:[A-Z]:(?=\\(?:[^ntr]|.[a-z]{{2}}))|%[A-Z_]{{2,30}}%|\\(?=\\[\w.-]{{1,63}}\\))
                  (?:\\{{1,2}} (?: [\w.()-]{{1,60}} (?:\ [\w.()-]{{1,60}}){{1,3}} (?=\\)
                                 | \w{{1,60}}(?=\\) | [{_CASED}_.$~-]+ (?<![^.]\.) ))+ \\{{0,2}}
                | (?<![^\s("'“‘„«=>*]) (?:~|\.\.?)? /(?=[A-Za-z._]) [{_CASED}_.@+/-]+ (?<!\.)
                | (?<!/) [{_CASED}_][{_CASED}_./-]{{0,200}} \.(?:{_SUFFIXES}) (?![{_CASED}]) )""",
    # Inline code, an option of a command, and an identifier. "-I know" is a turn of dialogue, and
    # "Mitarbeiter_innen" a word.
    "code": rf"""(?<![A-Za-z0-9`]) (?: (?::[A-Za-z][A-Za-z0-9_-]{{0,29}}){{1,3}} : )?
                 (?: ```.{{1,500}}?``` | ``.{{1,500}}?`` | `[^`\s][^`]{{0,500}}(?<!\s)` ) _{{0,2}}
               | <code>.{{1,500}}?</code>
               | (?<![^\s(\[|"'“‘„«>*]) (?! (?<=^|[.!?>]\ ?) -[A-Z][\ '’]\p{{L}} )
                 (?: --[a-z][A-Za-z0-9-]*+ (?:=[A-Za-z0-9_<>-]++)? | -[A-Za-z](?![{_CASED}-]) )
               | (?<![{_CASED}_]) (?![A-Z][a-z]{{2,60}}_[a-z]{{1,60}}(?![\w(]))
                 (?: __[a-z][a-z0-9_]{{0,60}}__ | [A-Za-z][A-Za-z0-9]*+ (?:_[A-Za-z0-9]++)++ )
                 (?![{_CASED}]) (?:\(\))?""",
    "tag": r"""</?[A-Za-z][\w:.-]{0,40}+ (?:\s[^<>=]{1,100}+=[^<>]{0,500}+)? \s?/?>
             | [\u202a-\u202e\u2066-\u2069]""",
    "placeholder": rf"""(?<!\d) (?: (?:%[A-Za-z][-/:.]){{0,5}} {_STRFTIME}
                                    (?:[-/:.]%[A-Za-z]){{0,5}} | {PRINTF} )
                        (?! (?<=\d\ %i|%-\w) \p{{Ll}} )  # As in German's "5 %ige".
                      | %[1-9](?![.,]?\d) | \{{\{{[^{{}}]{{1,100}}+\}}\}}
                      | [$%]?\{{(?!\\)[^{{}}\s]{{0,100}}+\}}
                      | \{{\ ?[$-]?[\w.-]{{1,60}}+ (?:\([^{{}}]{{0,100}}\))?
                        (?:\ ?,\ ?(?:{_ICU_TYPES})[^{{}}]{{0,100}}+)?\ ?\}}
                      | (?<![A-Za-z$]) \$(?![A-Z]{{1,2}}\d)[A-Za-z_][A-Za-z0-9_]++
                      | (?<![^\s(]) :(?:id|[a-z_]{{3,30}}+) (?![\p{{Latin}}\d]) :?+ (?!`)
                      | [{MARKERS}]""",
    "escape": r"""%% | && | &(?:[A-Za-z]{2,8}|\#\d{1,6}|\#x[0-9A-Fa-f]{1,5}); | \\["'\\]
                | (?:\\u[Dd][89ABab][0-9A-Fa-f]{2})? \\u[0-9A-Fa-f]{4} | \\x[0-9A-Fa-f]{2}""",
    # Emoji, a subtitle's position or voice, line ends, a terminal's codes, and what
    # begins an item or a turn of dialogue.
    "mark": rf"""{_PICTURE} (?:\u200d {_PICTURE})*+ | \p{{Regional_Indicator}}{{2}}
               | [0-9\#*]\ufe0f?\u20e3 | [♩♪♫♬]
               | \{{\\[^{{}}]{{1,100}}+\}} | \\[nrtN] | \x1b\[[0-9;]{{0,20}}[A-Za-z] | [\a\x08]
               | <(?:v|lang)[\ .][^<>]{{1,100}}> | <\d[\d:.]{{4,12}}> | [\u200e\u200f\u061c]
               | ^(?:[-–—•*>]|\#{{1,6}}|\d{{1,2}}[.)])(?=\ )""",
}
_ANY_KIND = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())
# No span begins at a space, or in a word. Saying so first spares most places all the patterns.
_SPAN = regex.compile(
    rf"(?![\ \p{{Lo}}]|(?<=[A-Za-z])[A-Za-z]) (?:{_ANY_KIND})",
    regex.VERBOSE | regex.VERSION1,
)
# Most lines have no span, and this tells so in a small part of the time.
_MAY_HAVE_SPAN = re.compile(
    r"[\a\x08\x1b`<{%$&@#*_©®\u061c\u200e\u200f\u202a-\u202e\u203c-\u3299\U0001f000-\U0001ffff]"
    r"|\\[!-~]|[.:][A-Za-z/\\]|(?<!\w)[-/][\w.-]|^[-–—•>]|^\d\d?[.)] "
)
# No word of any language looks like these, so one that the source lacks was made up.
_UNMISTAKABLE = re.compile(
    rf"{PRINTF}|[{MARKERS}]|.*`.*|[$%]?\{{.*|</?[a-z].*|.*(?:://|@|www\.).*", re.VERBOSE
)
_TAG_NAME = re.compile(r"<(/?)([\w:-]+)")
_FORMATTING = {"b", "i", "u", "p", "br", "hr", "li", "font"}  # Tags even with no closing one.
# Unicode's isolates and embeddings enclose text as tags do.
_DIRECTIONS = dict.fromkeys("\u2066\u2067\u2068\u2069", "isolate")
_DIRECTIONS |= dict.fromkeys("\u202a\u202b\u202c\u202d\u202e", "embedding")
_LINK = re.compile(r"((?::[\w-]+)*:)?`([^`]+?)(?: ?<([^<>`]+)>)?`(_{0,2})")  # Of reStructuredText.
_PROSE_ROLES = (":abbr:", ":dfn:", ":guilabel:", ":menuselection:")
_PROSE_ATTRIBUTE = re.compile(r"(?:(?<= alt=)|(?<= title=))\"[^\"]*\"")


def find_spans(line: str) -> list[Span]:
    """Returns a line's syntax, in order. A lone `<name>` is a placeholder, and no tag."""
    if not _MAY_HAVE_SPAN.search(line):
        return []
    spans = [Span(x.start(), x.end(), x.lastgroup, x[0]) for x in _SPAN.finditer(line)]
    closed = {tag_name(x) for x in spans if x.kind == "tag" and closes(x)} | _FORMATTING

    def with_kind(span: Span) -> Span:
        if span.kind == "tag" and span.text[0] == "<" and tag_name(span) not in closed:
            return span._replace(kind="placeholder")
        return span._replace(kind="mark") if unescaped(span).isspace() else span

    return [with_kind(x) for x in spans if not spells_a_word(line, x)]


def find_syntax(line: str, language: str) -> list[Span]:
    """As `find_spans`, less what is prose in a language: Turkish's %5, or the 3. of "3. Mai"."""

    def is_prose(text: str) -> bool:
        if re.fullmatch(r"%\d", text):
            return conventions_of(language).percent_comes_first
        return bool(re.fullmatch(r"\d+\.", text)) and conventions_of(language).dots_ordinals

    return [span for span in find_spans(line) if not is_prose(span.text)]


def unescaped(span: Span) -> str:
    """Returns the character that an escape stands for, and nothing for any other span."""
    if span.kind != "escape":
        return ""
    if span.text.startswith(("\\u", "\\x")):
        return span.text.encode().decode("unicode_escape").encode(errors="ignore").decode()
    return span.text[1] if len(span.text) == 2 else html.unescape(span.text)


def spells_a_word(line: str, span: Span) -> bool:
    """Returns whether an escape is only part of a word, as in `caf&eacute;` and `don\\'t`."""
    if not (character := unescaped(span)):
        return False
    before, after = line[span.start - 1 : span.start], line[span.end : span.end + 1]
    is_apostrophe = character in "'’" and before.isalpha() and after.isalpha()
    return character.isalpha() or character == "\xad" or is_apostrophe


def tag_name(span: Span) -> str:
    """Returns `b` for `<b>` and for `</B>`, and nothing for what is no such tag."""
    found = _TAG_NAME.match(span.text)
    return found[2].lower() if found else _DIRECTIONS.get(span.text, "")


def closes(span: Span) -> bool:
    """Returns whether a span is a closing tag."""
    return span.text.startswith(("</", "\u2069", "\u202c"))


def tag_pairs(spans: Sequence[Span]) -> dict[int, int]:
    """Returns the place of each opening tag among the spans, with that of its closing one."""
    pairs, opened = {}, list[int]()
    for index, span in enumerate(spans):
        if span.kind == "tag" and (name := tag_name(span)):
            if not closes(span):
                opened.append(index)
            elif same := [x for x in opened[-DEEPEST:] if tag_name(spans[x]) == name]:
                pairs[same[-1]] = index
                del opened[bisect.bisect_left(opened, same[-1]) :]
    return pairs


def inner_offsets(spans: Iterable[Span]) -> set[int]:
    """Returns the offsets at which a cut would split one of the spans."""
    return {offset for span in spans for offset in range(span.start + 1, span.end)}


def with_spans(spans: Sequence[Span], more: Iterable[Span]) -> list[Span]:
    """Returns the spans and, in order with them, those of `more` that overlap none before them."""
    found, taken = list(spans), {n for span in spans for n in range(span.start, span.end)}
    for span in more:
        if taken.isdisjoint(offsets := range(span.start, span.end)):
            found.append(span)
            taken.update(offsets)
    return sorted(found)
