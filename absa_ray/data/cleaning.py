"""One spelling for texts that look alike, with the way back to the user's own offsets.

Matching, parsing and encoding all read the clean text, so composed and decomposed accents, curly and straight
quotes, odd spaces and line breaks give the same result.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from absa_ray.data.records import Span

_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")
_LONGEST_CLUSTER = 32  # a letter and its marks. No script needs more, and normalising them is quadratic


@dataclass(frozen=True, slots=True)
class CleanText:
    text: str
    starts: Sequence[int]  # for each clean character, where it starts and ends in the original
    ends: Sequence[int]

    def original(self, start: int, end: int) -> Span:
        return self.starts[start], self.ends[end - 1]


def _invisible(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf") or "\ufe00" <= character <= "\ufe0f"


def _joins_previous(character: str) -> bool:
    """Whether it is a combining mark, or a Hangul vowel or final consonant."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def clean(text: str) -> CleanText:
    if text.isascii() and text.isprintable() and "  " not in text and text == text.strip():
        return CleanText(text, range(len(text)), range(1, len(text) + 1))

    clusters: list[tuple[list[str], int, int]] = []
    for index, character in enumerate(text):
        after_word = bool(clusters) and clusters[-1][0] != [" "]
        if character.isspace():
            if after_word:
                clusters.append(([" "], index, index + 1))
        elif _invisible(character):
            continue
        elif after_word and _joins_previous(character) and len(clusters[-1][0]) < _LONGEST_CLUSTER:
            characters, start, _ = clusters[-1]
            characters.append(character)
            clusters[-1] = (characters, start, index + 1)
        else:
            clusters.append(([character], index, index + 1))
    if clusters and clusters[-1][0] == [" "]:
        clusters.pop()

    cleaned = [
        (character, start, end)
        for characters, start, end in clusters
        for character in unicodedata.normalize("NFC", "".join(characters))
    ]
    return CleanText(
        "".join(character for character, _, _ in cleaned).translate(_QUOTES),
        [start for _, start, _ in cleaned],
        [end for _, _, end in cleaned],
    )
