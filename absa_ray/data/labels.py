"""Map the labels in users' files, however they are spelt, to the names of a label set."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from absa_ray.data.records import CONFLICT, LABELS, LabelSet
from absa_ray.data.spans.cleaning import normalised
from absa_ray.errors import UserError

_WORDS = {name: label for label in LABELS for name in (label, label[:3])} | {CONFLICT: CONFLICT}
_SIGNED = dict(zip(("-1", "0", "1"), LABELS))
_LONGEST_NAME, _LONGEST_CELL = 60, 1000


def label_key(label: object) -> str:
    """Return the key that all spellings of a label share: Positive and ' positive', or 1, '+1' and '1.0'."""
    text = normalised(str(label)[:_LONGEST_CELL]).text.casefold().replace("−", "-")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else text


def is_label(value: object) -> bool:
    return label_key(value) in _WORDS


def parse_set(option: str | Sequence[object] | None, ordered: bool) -> LabelSet | None:
    """Parse --label-set. Any spelling of a usual label, such as POS, becomes its usual name."""
    if option is None:
        if ordered:
            raise UserError("--ordered needs --label-set, as in --label-set bad,fair,good --ordered")
        return None
    given = [normalised(str(name)).text for name in (option.split(",") if isinstance(option, str) else option)]
    names = tuple(_WORDS.get(label_key(name), name) for name in given)
    if len(names) < 2 or not all(0 < len(name) <= _LONGEST_NAME and name.isprintable() for name in names):
        raise UserError("--label-set needs at least two short names, as in --label-set negative,positive,mixed")
    if twice := [key for key, count in Counter(map(label_key, names)).items() if count > 1]:
        raise UserError(f"--label-set lists {twice[0]!r} twice.")
    return LabelSet(names, ordered)


def _words(label_set: LabelSet) -> dict[str, str]:
    usual = {word: label for word, label in _WORDS.items() if label in (*label_set.names, CONFLICT)}
    return usual | {label_key(name): name for name in label_set.names}


def parse_option(option: str, label_set: LabelSet) -> dict[str, str]:
    """Parse --labels: either `0=negative,1=positive`, or the labels of 0, 1, ... in order."""
    label_map, words = {}, _words(label_set)
    for position, item in enumerate(option.split(",")):
        value, _, name = item.rpartition("=")
        if label_key(name) not in words:
            known = ", ".join(one for one in label_set.names if one != CONFLICT)
            raise UserError(
                f"--labels: {name!r} is not one of {known} or {CONFLICT}. Declare your own labels with --label-set."
            )
        key = label_key(value or position)
        if key in label_map:
            raise UserError(f"--labels maps the value {key!r} twice.")
        label_map[key] = words[label_key(name)]
    return label_map


def label_mapping(
    spellings: Iterable[str], given: Mapping[str, str], label_set: LabelSet, *, signed_format: bool, source: str
) -> dict[str, str]:
    """Return the label that each key stands for. -1, 0 and 1 are understood without --labels only if -1 occurs.

    A `signed_format` defines those numbers itself. It is trusted unless 0 occurs, since people also use 0 for negative.
    """
    words = _words(label_set)
    found = Counter(spellings)
    if any(re.fullmatch(r"[+-]?[\d.,]+", word) for word in words):  # numeric grades: any other number is a row's error
        return words | dict(given)
    numbers = {text for text in found if text.lstrip("-").isdecimal()}
    signed = numbers <= _SIGNED.keys() and ("-1" in numbers or (signed_format and "0" not in numbers))
    scores = sorted(text for text in found if re.fullmatch(r"[+-]?\d*[.,]\d+(e-\d+)?", text))
    # A minority of fractional labels are errors of their rows, not of the whole file.
    if not given and scores and 2 * sum(map(found.__getitem__, scores)) >= found.total():
        raise UserError(
            f"{source}: the labels are continuous scores, such as {', '.join(scores[:3])}. Convert them to negative, "
            "neutral and positive first, with thresholds of your choice."
        )
    if given or not numbers:
        return words | dict(given)
    if signed:
        return words | {number: label for number, label in _SIGNED.items() if label in label_set.names}
    example = "0=negative,1=positive" if numbers <= {"0", "1"} else "0=negative,1=neutral,2=positive"
    raise UserError(
        f"{source}: the numeric labels {', '.join(sorted(numbers, key=int)[:10])} are ambiguous. "
        f"Say what they mean with --labels, for example --labels {example}, or keep them as grades with --label-set."
    )
