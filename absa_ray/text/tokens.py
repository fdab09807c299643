"""Split words and sentences by rule, in any script, for a model that needs no tree."""

import re
from collections.abc import Iterator, Sequence

import regex

from absa_ray.data.records import ROOT, Span, Word
from absa_ray.data.spans.markup import has_markup, rendered
from absa_ray.data.spans.matcher import UNSPACED

# In a script without spaces, each character counts as a word. So does each punctuation mark, symbol or emoji.
_TOKEN = regex.compile(rf"(?:(?!{UNSPACED})[^\W_])+|(?! )\X")
_PLAIN_TOKEN = re.compile(r"[A-Za-z0-9]+|[^ ]")  # the same on clean ASCII, and faster
_STOPS = ".!?…。！？؟।"
_CLOSING = regex.compile(r"[\"'\p{Pe}\p{Pf}]+")


def sentence_starts(words: Sequence[str], spaced: Sequence[bool]) -> list[bool]:
    """Tell, for each word, whether it starts a sentence. The stops in "3.5" and "amazon.com" end none."""
    starts, stop = [not at for at in range(len(words))], ""
    for at, word in enumerate(words):
        if word and not word.strip(_STOPS):
            stop += word
        elif stop and (spaced[at] or not _CLOSING.fullmatch(word)):
            starts[at], stop = spaced[at] or stop != "." or word.istitle(), ""
    return starts


def line_starts(text: str, spans: Sequence[Span]) -> set[int]:
    """Return the words that start a line. A lower-case word after a single break is wrapped text, and is left out."""
    found = set()
    for at in range(1, len(spans)) if len(text.splitlines()) > 1 or has_markup(text) else ():
        breaks = len(rendered(f"a{text[spans[at - 1][1] : spans[at][0]]}a").text.splitlines()) - 1
        if breaks > text[spans[at][0]].islower():
            found.add(at)
    return found


class RuleTokenizer:
    """Stands in for a parser. Each word's head is the word before it in its sentence."""

    version = "1"

    def parse(self, texts: Sequence[str]) -> Iterator[list[Word]]:
        for text in texts:
            spans = [one.span() for one in (_PLAIN_TOKEN if text.isascii() else _TOKEN).finditer(text)]
            words = [text[start:end] for start, end in spans]
            starts = sentence_starts(words, [text[start - 1] == " " for start, _ in spans])
            yield [Word(start, end, ROOT if starts[at] else at - 1, "") for at, (start, end) in enumerate(spans)]
