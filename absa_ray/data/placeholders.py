"""Recognise what people and booking sites put in a text box that is meant to be empty."""

import re

from absa_ray.data.spans.cleaning import clean

_LONGEST = 80
_PLACEHOLDER = re.compile(
    r"#?n ?[/.]? ?a|not applicable|none|nothing|nil|null|nan|no|\[(deleted|removed)\]|"
    r"no (negatives?|positives?|comments?|review|text|answer|response|feedback)|see (the )?(title|above|below)|"
    r"there are no comments available for this review|"
)


def is_placeholder(text: str) -> bool:
    """Tell whether a text is empty or a stand-in such as "N/A", "-" or "No Negative"."""
    return len(text) <= _LONGEST and bool(_PLACEHOLDER.fullmatch(clean(text).text.casefold().strip(" -–—_./?!*")))
