"""Load parsers by name and parse texts. A parser's name is `spacy:MODEL`, `stanza:LANGUAGE` or `none`."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from itertools import accumulate
from typing import Protocol

from absa_ray.data.records import ROOT, Sentence, Tree, Word
from absa_ray.data.spans.cleaning import clean
from absa_ray.errors import UserError
from absa_ray.text.cache import ParseCache
from absa_ray.text.passages import CHARACTERS_AT_ONCE, in_groups, passages
from absa_ray.text.tokens import RuleTokenizer, line_starts

log = logging.getLogger(__name__)

DEFAULT_PARSER = "spacy:en_core_web_sm"
NO_PARSER = "none"  # splits words and sentences by rule, and gives no real trees
_SHORT_NAMES = {"spacy": DEFAULT_PARSER, "stanza": "stanza:en"}
_PARSING = threading.Lock()  # models share a parser, and a server may warm up one model while another predicts
_LONGEST_WORD = 40  # characters; longer words, such as URLs and text without spaces, are cut into parts
_package_version = cache(metadata.version)


class Parser(Protocol):
    version: str

    def parse(self, texts: Sequence[str]) -> Iterator[list[Word]]: ...


def full_name(name: str) -> str:
    return _SHORT_NAMES.get(name, name)


def _split_name(name: str) -> tuple[str, str]:
    library, _, model = full_name(name).partition(":")
    if library not in _SHORT_NAMES or not model.replace("-", "_").isidentifier():
        raise UserError(f"{name!r} is not a parser. Use spacy, stanza, spacy:MODEL or stanza:LANGUAGE.")
    return library, model


def load_parser(name: str, device: str = "cpu") -> Parser:
    """Return the named parser, which is loaded only once. spaCy runs on the CPU whatever the device."""
    if name == NO_PARSER:
        return RuleTokenizer()
    library, model = _split_name(name)
    return _load(library, model, device if library == "stanza" else "cpu")


@cache
def _load(library: str, model: str, device: str) -> Parser:
    if library == "spacy":
        from absa_ray.text.spacy_parser import SpacyParser

        return SpacyParser(model)
    from absa_ray.text.stanza_parser import StanzaParser

    return StanzaParser(model, device)


def _version(name: str, device: str) -> str:
    """A spaCy model is a package, which tells its version. So texts whose trees are cached need no import of spaCy."""
    with suppress(metadata.PackageNotFoundError):
        if name != NO_PARSER and (parts := _split_name(name))[0] == "spacy":
            return _package_version(parts[1])
    return load_parser(name, device).version


def install_parser(name: str) -> None:
    library, model = _split_name(name)
    if library == "spacy":
        from absa_ray.text.spacy_parser import install
    else:
        from absa_ray.text.stanza_parser import install
    install(model)


def choose_parser(setting: str, sentences: Iterable[Sentence], *, needed: bool = True) -> str:
    """Resolve the `parser` setting. If trees are `needed`, `auto` is the data's own parser or spaCy; else `none`."""
    if setting == NO_PARSER and needed:
        raise UserError(f"parser={NO_PARSER} gives no trees, but this model needs them. Choose spacy or stanza.")
    if setting in ("auto", NO_PARSER) and not needed:
        return NO_PARSER
    if setting != "auto":
        return ":".join(_split_name(setting))
    supplied = sorted({full_name(sentence.tree.parser) for sentence in sentences if sentence.tree})
    if len(supplied) > 1:
        raise UserError(f"The data has trees from {' and '.join(supplied)}. Choose with --set parser=NAME.")
    return supplied[0] if supplied else DEFAULT_PARSER


def with_trees(
    sentences: Sequence[Sentence],
    parser: str,
    *,
    cached: bool = False,
    device: str = "cpu",
    pause: Callable[[], None] = lambda: None,
) -> list[Sentence]:
    """Give each sentence a tree from `parser`, which is loaded only if needed. Each distinct passage is parsed once.

    `pause` is called before each short stretch of work, so that a server can let other requests through.
    """
    lacking = {
        index: clean(sentence.text)
        for index, sentence in enumerate(sentences)
        if sentence.tree is None or full_name(sentence.tree.parser) != parser
    }
    result = list(sentences)
    if not lacking:
        return result
    if parser != NO_PARSER and any(sentences[index].tree for index in lacking):
        _note_reparsing(parser)

    version = _version(parser, device)
    cuts = {text: list(passages(text)) for text in dict.fromkeys(cleaned.text for cleaned in lacking.values())}
    texts = list(dict.fromkeys(text[start:end] for text, spans in cuts.items() for start, end in spans))
    store = ParseCache(f"{parser} {version}") if cached and parser != NO_PARSER else None
    parsed = dict(store.get(texts)) if store else {}
    new = [text for text in texts if text not in parsed]
    for group in in_groups(new, len, CHARACTERS_AT_ONCE):
        pause()
        loaded = load_parser(parser, device)
        with _PARSING:
            parsed.update(zip(group, loaded.parse(group)))
    if store:
        store.put((text, parsed[text]) for text in new)

    for index, cleaned in lacking.items():
        words = _cut_long_words(_joined((start, parsed[cleaned.text[start:end]]) for start, end in cuts[cleaned.text]))
        spans = tuple(cleaned.original(word.start, word.end) for word in words)
        # Without a parser a new line starts a sentence, and only the user's text still has its line breaks.
        opening = line_starts(sentences[index].text, spans) if parser == NO_PARSER else ()
        heads = tuple(ROOT if at in opening else word.head for at, word in enumerate(words))
        relations = tuple(word.relation for word in words)
        result[index] = replace(sentences[index], tree=Tree(parser, spans, heads, relations, version))
    return result


def _joined(parts: Iterable[tuple[int, list[Word]]]) -> list[Word]:
    """Concatenate the words of several passages, each of which is given with its offset in the text."""
    words: list[Word] = []
    for offset, part in parts:
        first = len(words)
        if not offset:  # most texts are one passage, whose words need no shift
            words += part
            continue
        for start, end, head, relation in part:
            words.append(Word(offset + start, offset + end, ROOT if head == ROOT else first + head, relation))
    return words


@cache
def _note_reparsing(parser: str) -> None:
    log.warning("The data's trees are from another parser, so its texts are parsed again with %s.", parser)


def _cut_long_words(words: list[Word]) -> list[Word]:
    """Cut long words into parts. The head of each later part is the part before it."""
    if all(0 < word.end - word.start <= _LONGEST_WORD for word in words):
        return words
    parts = [range(word.start, word.end, _LONGEST_WORD) for word in words]
    firsts, result = [0, *accumulate(map(len, parts))], []
    for word, starts in zip(words, parts):
        head, relation = ROOT if word.head == ROOT else firsts[word.head], word.relation
        for start in starts:
            result.append(Word(start, min(start + _LONGEST_WORD, word.end), head, relation))
            head, relation = len(result) - 1, "dep"
    return result
