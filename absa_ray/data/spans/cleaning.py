"""Give texts that look alike one spelling, the clean text, and map its offsets back to the user's text.

Matching, parsing and encoding all read the clean text, so composed and decomposed accents, curly and straight quotes,
odd spaces, line breaks and markup give the same result.
"""

import unicodedata

from absa_ray.data.spans.markup import MappedText, rendered

_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")
_LONGEST_CLUSTER = 32  # code points in a letter with its marks. No script needs more, and normalising is quadratic


def _invisible(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf") or "\ufe00" <= character <= "\ufe0f"


def _joins_previous(character: str) -> bool:
    """Tell whether a character is a combining mark, or a Hangul vowel or final consonant."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def clean(text: str) -> MappedText:
    """Render markup, then normalise. This needs about 350 bytes per character, so check an input's length first."""
    shown = rendered(text)
    plain = normalised(shown.text)
    if shown.text is text:
        return plain
    return MappedText(plain.text, [shown.starts[at] for at in plain.starts], [shown.ends[at - 1] for at in plain.ends])


def normalised(text: str) -> MappedText:
    """Normalise spaces, quotes and accents, and drop invisible characters. Markup is left in."""
    if text.isascii() and text.isprintable() and "  " not in text and text == text.strip():
        return MappedText(text, range(len(text)), range(1, len(text) + 1))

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
    return MappedText(
        "".join(character for character, _, _ in cleaned).translate(_QUOTES),
        [start for _, start, _ in cleaned],
        [end for _, _, end in cleaned],
    )
