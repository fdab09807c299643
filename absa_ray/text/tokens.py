"""Words and sentences by rule, for a model that needs no tree. The rules hold for any script."""

import re
from collections.abc import Iterator, Sequence

import regex

from absa_ray.data.records import ROOT, Span, Word
from absa_ray.data.spans.markup import has_markup, rendered
from absa_ray.data.spans.matcher import UNSPACED

# Where a script marks no word's edges, each character counts as a word. So does each sign or emoji.
_TOKEN = regex.compile(rf"(?:(?!{UNSPACED})[^\W_])+|(?! )\X")
_PLAIN_TOKEN = re.compile(r"[A-Za-z0-9]+|[^ ]")  # the same on clean ASCII, and faster
_STOPS = ".!?…。！？؟।"
_CLOSING = regex.compile(r"[\"'\p{Pe}\p{Pf}]+")


def sentence_starts(words: Sequence[str], spaced: Sequence[bool]) -> list[bool]:
    """Whether each word follows a sentence's end. Without a space between, "3.5" and "amazon.com" go on."""
    starts, stop = [not at for at in range(len(words))], ""
    for at, word in enumerate(words):
        if word and not word.strip(_STOPS):
            stop += word
        elif stop and (spaced[at] or not _CLOSING.fullmatch(word)):
            starts[at], stop = spaced[at] or stop != "." or word.istitle(), ""
    return starts


def line_starts(text: str, spans: Sequence[Span]) -> set[int]:
    """The words that open a line, but for a small letter after a single break: that text is only wrapped."""
    found = set()
    for at in range(1, len(spans)) if len(text.splitlines()) > 1 or has_markup(text) else ():
        breaks = len(rendered(f"a{text[spans[at - 1][1] : spans[at][0]]}a").text.splitlines()) - 1
        if breaks > text[spans[at][0]].islower():
            found.add(at)
    return found


class RuleTokenizer:
    """In place of a tree, each word hangs from the one before it in its sentence."""

    version = "1"

    def parse(self, texts: Sequence[str]) -> Iterator[list[Word]]:
        for text in texts:
            spans = [one.span() for one in (_PLAIN_TOKEN if text.isascii() else _TOKEN).finditer(text)]
            words = [text[start:end] for start, end in spans]
            starts = sentence_starts(words, [text[start - 1] == " " for start, _ in spans])
            yield [Word(start, end, ROOT if starts[at] else at - 1, "") for at, (start, end) in enumerate(spans)]
