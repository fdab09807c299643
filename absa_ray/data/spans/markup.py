"""Render the HTML, BBCode (Steam) and literal `\\n` in exported reviews as a browser would show them."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html.entities import html5
from html.parser import HTMLParser
from typing import NamedTuple

# Only these names count as tags, since reviews have other brackets too: "<sigh>", "[Verified]".
_BLOCK = {"p", "div", "hr", "ul", "ol", "li", "blockquote", "pre", "table", "tbody", "thead", "tr", "td", "th"}
_BLOCK |= {"html", "body", "list", "olist", "quote", "*", *(f"h{level}" for level in range(1, 7))}
_INLINE = {"a", "b", "i", "u", "s", "em", "strong", "span", "font", "small", "big", "sub", "sup", "mark", "code"}
_INLINE |= {"del", "ins", "img", "input", "wbr", "strike", "spoiler", "url", "noparse"}
_CANDIDATE = re.compile(
    r"&(?P<entity>amp;(?:#\d{1,7}|amp|quot|apos|nbsp|lt|gt)|#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]\w{1,31});"
    r"|(?P<html></?[A-Za-z][^<>]{0,2000}+>)"
    r"|\[/?(?P<bbcode>[a-z1-6*]{1,7})(?:=[^\[\]]{0,2000}+)?\]"
    r"|(?P<path>\b[A-Z]:\\[^\s<&]*)"  # C:\new has no line break
    r"|\\(?:r\\)?n"
)
_MAY_HAVE_ANY = re.compile(r"[&<\[\\]")
_NEW_BLOCK = "\f"  # becomes a line break, unless the text is already at the start of a line


class MappedText(NamedTuple):
    """A text derived from an original, with the offsets in the original at which each character starts and ends."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def original(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


class _Tag(HTMLParser):
    name = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if not attrs or any(value is not None for _, value in attrs):  # "if a<b and c>d" is no tag
            self.name = tag

    def handle_endtag(self, tag: str) -> None:
        self.name = tag


@lru_cache(maxsize=256)
def _html_name(candidate: str) -> str:
    tag = _Tag()
    tag.feed(candidate)
    return tag.name


def _shown_for(found: re.Match[str]) -> str | None:
    """Return the text that replaces a candidate, or None if the candidate is not markup."""
    if entity := found["entity"]:
        name = entity.removeprefix("amp;")  # escaped twice
        return html.unescape(f"&{name};") if name.startswith("#") or f"{name};" in html5 else None
    if found["path"]:
        return None
    name = _html_name(found["html"]) if found["html"] else found["bbcode"] or "br"
    return "\n" if name == "br" else _NEW_BLOCK if name in _BLOCK else "" if name in _INLINE else None


def _markup(text: str) -> Iterator[tuple[int, int, str]]:
    for found in _CANDIDATE.finditer(text) if _MAY_HAVE_ANY.search(text) else ():
        if (shown := _shown_for(found)) is not None:
            yield found.start(), found.end(), shown


def has_markup(text: str) -> bool:
    return any(_markup(text))


def rendered(text: str) -> MappedText:
    """Decode entities, drop tags, and put a line break where a tag makes one."""
    if not (markup := list(_markup(text))):
        return MappedText(text, range(len(text)), range(1, len(text) + 1))
    characters, starts, ends, done = list[str](), list[int](), list[int](), 0
    for start, end, shown in [*markup, (len(text), len(text), "")]:
        characters += text[done:start]
        if shown == _NEW_BLOCK:
            shown = "" if characters[-1:] in ([], ["\n"]) else "\n"
        characters += shown
        starts += [*range(done, start), *[start] * len(shown)]
        ends += [*range(done + 1, start + 1), *[end] * len(shown)]
        done = end
    return MappedText("".join(characters), starts, ends)
