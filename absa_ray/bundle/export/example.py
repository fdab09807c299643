"""Extract aspects and their sentiment from reviews, with the model files in this folder.

pip install numpy onnxruntime regex 'tokenizers<1'
python example.py "Great food, slow service."
"""

import json
import os
import sys
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
from tokenizers import Tokenizer

UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"  # each such character is a word
WORD = regex.compile(rf"(?:(?!{UNSPACED})[^\W_]){{1,40}}|[^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*")
INVISIBLE, QUOTES = regex.compile(r"[\p{Cf}\ufe00-\ufe0f]"), str.maketrans("‘’‚‛“”„‟", "'" * 4 + '"' * 4)
WINDOW, LONGEST = 100, 24  # the most words that the model reads at once, and the most in an aspect
OUTSIDE, BEGIN, INSIDE = range(3)


class TextWord(NamedTuple):
    text: str
    start: int
    end: int
    spaced: bool  # whether whitespace precedes it
    opens: bool  # whether it starts a sentence


def words_of(text: str) -> list[TextWord]:
    words, stop = list[TextWord](), ""
    for found in WORD.finditer(text):
        if word := unicodedata.normalize("NFC", INVISIBLE.sub("", found[0])).translate(QUOTES):
            gap = text[words[-1].end : found.start()] if words else ""
            spaced, stops = bool(regex.search(r"\s", gap)), word in ".!?…。！？؟।"
            trails = stops or (not spaced and regex.match(r"[\"'\p{Pe}\p{Pf}]", word))
            after_stop = stop and not trails and (spaced or stop != "." or word.istitle())
            on_new_line = len(f"<{gap}>".splitlines()) - 1 > word[0].islower()
            words.append(
                TextWord(word, found.start(), found.end(), spaced, bool(not words or after_stop or on_new_line))
            )
            stop = stop + word * stops if trails else ""
    return words


def contexts(words: list[TextWord], per_sentence: bool) -> Iterator[tuple[int, int]]:
    """Yield each word's context as a range of words: its sentence, and the neighbouring sentences that fit."""
    edges = [at for at, word in enumerate(words) if word.opens] + [len(words)]
    low = high = 0  # in sentences
    for own, sentence in enumerate(pairwise(edges)):
        if per_sentence or own >= high - (high < len(edges) - 1):
            low, high = own, own + 1
            for later in () if per_sentence else (True, False, *[True] * WINDOW, *[False] * WINDOW):
                wider = (low, min(high + 1, len(edges) - 1)) if later else (max(low - 1, 0), high)
                low, high = wider if edges[wider[1]] - edges[wider[0]] <= WINDOW else (low, high)
        for at in range(*sentence):
            start = max(0, at - at % 50 - 25)  # a sentence longer than WINDOW is read in overlapping stretches
            stretch = start, min(len(words), start + (WINDOW if at + 13 - start <= WINDOW else WINDOW + 50))
            yield (edges[low], edges[high]) if edges[high] - edges[low] <= WINDOW else stretch


class Finder:
    """Call it on a text to get the text's aspects, each with its offsets, label, scores and confidence."""

    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # before the import, or it reports to Microsoft
        import onnxruntime

        self.session = onnxruntime.InferenceSession(folder / "finder.onnx", providers=["CPUExecutionProvider"])
        self.settings = json.loads((folder / "finder.json").read_text())
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.encode_special_tokens = True  # a review's "[SEP]" is text

    def read(self, words: list[TextWord]) -> tuple[np.ndarray, np.ndarray, list[bool]]:
        """Return each word's tag probabilities and logits, and whether it shares a token with the word before."""
        parts = [" " * (word.spaced and at > 0) + word.text for at, word in enumerate(words)]
        ends, encoding = np.cumsum(list(map(len, parts)))[:, None], self.tokenizer.encode("".join(parts))
        if len(encoding.ids) > self.settings["most_pieces"]:
            raise ValueError(f"{len(words)} words make {len(encoding.ids)} tokens, more than the encoder takes")
        starts, offsets = ends - [[len(word.text)] for word in words], np.array(encoding.offsets)
        links = (starts < offsets[:, 1]) & (offsets[:, 0] < ends)  # [words, tokens]
        links &= (links.cumsum(1) == 1) | (self.settings["piece_pooling"] == "mean")
        ids, pooling = np.array([encoding.ids]), links / links.sum(1, keepdims=True).clip(1)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "pooling": pooling[None].astype(np.float32)}
        tags, logits = self.session.run(["tags", "sentiment"], inputs)
        joined = [bool(regex.match(UNSPACED * 2, a.text[0] + b.text)) and not b.spaced for a, b in pairwise(words)]
        return tags[0], logits[0], [False, *((links[:-1] & links[1:]).any(1) & np.array(joined, bool))]

    def spans(self, words: list[TextWord]) -> Iterator[tuple[int, int, float, np.ndarray]]:
        """Yield (first word, end, probability, logits) of each likely span. Words' tags count as independent."""
        tags, logits, tied = self.read(words)
        goes_on = [0 if word.opens else 1 if tie else tag[INSIDE] for word, tie, tag in zip(words, tied, tags)] + [0]
        outside = 1.0  # the probability that the word before is in no span
        for first in (at for at, word in enumerate(words) if word.opens or not tied[at]):
            reaches = tags[first, BEGIN] + tags[first, INSIDE] * (1 if words[first].opens else outside)
            outside = tags[first, OUTSIDE]
            for last in range(first + 1, min(first + LONGEST, len(words)) + 1):
                probability, reaches = float(reaches * (1 - goes_on[last])), reaches * goes_on[last]
                if probability > self.settings["threshold"] and any(
                    word.text[0].isalnum() for word in words[first:last]
                ):
                    yield first, last, probability, logits[first:last].mean(0)

    def __call__(self, text: str) -> list[dict[str, Any]]:
        words, found = words_of(text), []
        around = list(contexts(words, self.settings["reads_sentences_alone"]))
        for (low, high), _ in groupby(around):
            for first, last, probability, logits in self.spans(words[low:high]):
                if around[low + first] == (low, high):
                    found.append((probability, words[low + first].start, words[low + last - 1].end, logits))
        aspects, labels = list[dict[str, Any]](), self.settings["labels"]
        slope, shift = self.settings["confidence"]
        for probability, start, end, logits in sorted(found, key=lambda one: -one[0]):
            if all(end <= other["start"] or other["end"] <= start for other in aspects):
                scores, bounded = np.exp(logits - logits.max()), np.clip(probability, 1e-6, 1 - 1e-6)
                odds = (bounded / (1 - bounded)) ** slope * np.exp(shift)
                aspects.append(
                    {"term": text[start:end], "start": start, "end": end, "label": labels[scores.argmax()]}
                    | {"scores": dict(zip(labels, (scores / scores.sum()).tolist())), "confidence": odds / (1 + odds)}
                )
        return sorted(aspects, key=lambda aspect: aspect["start"])


if __name__ == "__main__":
    extractor = Finder()
    for review in sys.argv[1:]:
        print(json.dumps({"text": review, "aspects": extractor(review)}))
