"""Stanza's biaffine parser. Its models are in STANZA_RESOURCES_DIR, or else in Stanza's default folder."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from absa_ray.data.records import ROOT, Word
from absa_ray.errors import UserError

try:
    import stanza
    from stanza.resources.common import DEFAULT_MODEL_DIR
except ModuleNotFoundError:
    raise UserError("Stanza is not installed. Run: pip install stanza && absa-ray parser install stanza") from None

_PROCESSORS = "tokenize,pos,lemma,depparse"  # Stanza adds mwt for the languages that need it


def _folder() -> str:
    return os.environ.get("STANZA_RESOURCES_DIR", DEFAULT_MODEL_DIR)


class StanzaParser:
    def __init__(self, language: str, device: str) -> None:
        self.version = str(stanza.__version__)
        try:
            self._pipeline = stanza.Pipeline(
                language,
                dir=_folder(),
                processors=_PROCESSORS,
                download_method=None,
                device=device,
                logging_level="ERROR",
            )
        except (FileNotFoundError, ValueError) as error:
            raise UserError(
                f"Stanza's {language!r} models are not in {_folder()}. Run: absa-ray parser install stanza:{language}"
            ) from error

    def parse(self, texts: Sequence[str]) -> Iterator[list[Word]]:
        return map(_words, self._pipeline.bulk_process(list(texts)))


def _words(document: Any) -> list[Word]:
    words: list[Word] = []
    for sentence in document.sentences:
        first = len(words)
        for token in sentence.tokens:
            for word in token.words:
                # The words of a contraction such as French "du" have no offsets of their own.
                placed = word if word.start_char is not None else token
                head = first + word.head - 1 if word.head else ROOT
                words.append(Word(placed.start_char, placed.end_char, head, word.deprel))
    return words


def install(model: str) -> None:
    try:
        stanza.download(model, model_dir=_folder(), processors=_PROCESSORS, logging_level="WARNING")
    except Exception as error:  # network, hub and Stanza's own errors share no base class
        raise UserError(
            f"Could not download Stanza's {model!r} models ({type(error).__name__}: {str(error)[:200]}). "
            "Copy them from another machine and set STANZA_RESOURCES_DIR, or use the spacy parser."
        ) from None
