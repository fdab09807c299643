"""Read labels as users spell them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from absa_ray.data.cleaning import clean
from absa_ray.data.records import CONFLICT, LABELS
from absa_ray.errors import UserError

_WORDS = {name: label for label in LABELS for name in (label, label[:3])} | {CONFLICT: CONFLICT}
_SIGNED = dict(zip(("-1", "0", "1"), LABELS))


def spelling(label: object) -> str:
    """One spelling for Positive and ' positive', and for 1, '+1' and '1.0'."""
    text = clean(str(label)).text.casefold().replace("−", "-")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else text


def is_label(value: object) -> bool:
    return spelling(value) in _WORDS


def parse_option(option: str) -> dict[str, str]:
    """Read --labels: `0=negative,1=positive`, or the names of 0, 1, ... in order."""
    meanings = {}
    for position, item in enumerate(option.split(",")):
        value, _, name = item.rpartition("=")
        if spelling(name) not in _WORDS:
            raise UserError(f"--labels: {name!r} is not one of {', '.join(LABELS)} or {CONFLICT}.")
        key = spelling(value or position)
        if key in meanings:
            raise UserError(f"--labels gives {key} two meanings.")
        meanings[key] = _WORDS[spelling(name)]
    return meanings


def label_table(
    spellings: Iterable[str], given: Mapping[str, str], *, signed_format: bool, source: str
) -> dict[str, str]:
    """What each spelling means. Numbers are -1/0/1 only where -1 occurs or the format says so."""
    found = Counter(spellings)
    numbers = {text for text in found if text.lstrip("-").isdecimal()}
    signed = numbers <= _SIGNED.keys() and (signed_format or "-1" in numbers)
    scores = sorted(text for text in found if re.fullmatch(r"[+-]?\d*[.,]\d+(e-\d+)?", text))
    if not given and scores and 2 * sum(map(found.__getitem__, scores)) >= found.total():  # a few are their rows' fault
        raise UserError(
            f"{source}: the labels are continuous scores, such as {', '.join(scores[:3])}. Cut them into negative, "
            "neutral and positive first: where the cuts lie is your choice."
        )
    if given or not numbers:
        return _WORDS | dict(given)
    if signed:
        return _WORDS | _SIGNED
    example = "0=negative,1=positive" if numbers <= {"0", "1"} else "0=negative,1=neutral,2=positive"
    raise UserError(
        f"{source}: the numeric labels {', '.join(sorted(numbers, key=int)[:10])} are ambiguous. "
        f"Say what they mean with --labels, for example --labels {example}"
    )
