"""One pass of the encoder for spans, sentiment, opinions and categories.

Shapes: S windows, A aspects, N words, D the encoder's size, C categories, K labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from absa_ray.data.annotations import category_key
from absa_ray.data.records import ASPECTS, OPINIONS, WITH_OPINION
from absa_ray.models.base import IGNORED, Assets, Explanation, LossTerm, Output, to_device
from absa_ray.models.encoders.word_encoder import PieceBatch, Pieces
from absa_ray.models.extractor.heads import Links, Tagger, TextCategories, with_an_opinion
from absa_ray.models.extractor.spans import OUTSIDE
from absa_ray.models.extractor.targets import targets_of
from absa_ray.models.gdd.model import GDD, Batch, Features, GDDConfig
from absa_ray.models.layers import sum_groups
from absa_ray.text.windows import Window

# A model that has hardly seen several sentences together misses a third of the aspects that it would find in each.
_PASSAGES = 0.1  # of the training windows
_STAND_IN = ((0, 1),)  # judged in a window without aspects, so that no tensor is empty; its result is dropped


class ExtractConfig(GDDConfig):
    name: str = "extract"
    sentiment: Literal["span", "gdd"] = "span"  # from the aspect's mean vector, or from GDD's branches
    encode: Literal["sentence"] = "sentence"
    reads: Literal["auto", "sentence", "passage"] = "auto"  # auto: as its training texts are
    opinions: bool = True  # each is learnt only if the data marks it
    categories: bool = True
    threshold: float = Field(0.5, ge=0.05, lt=1)  # of a span's or a category's probability, before calibration
    tag_weight: PositiveFloat = 1  # of a word's tag in the loss, where an aspect's label has 1
    link_width: int = Field(128, ge=2)

    @property
    def used_branches(self) -> str:
        return self.branches if self.sentiment == "gdd" else "neither"

    @property
    def needs_trees(self) -> bool:
        return self.used_branches in ("both", "global")


@dataclass(frozen=True)
class WindowFeatures:
    judged: Features
    own: tuple[int, int]
    has_aspects: bool


@dataclass(frozen=True)
class WindowBatch:
    judged: Batch
    own: Tensor  # [S, N]
    offsets: Tensor  # [A, N], negative before the aspect
    asked: Tensor  # the aspects that are no stand-ins


@dataclass(frozen=True)
class Reading:
    """What the encoder's pass gives before any aspect is known. A head that the model lacks gives None."""

    words: Tensor  # [S, N, D]
    aspect_tags: Tensor  # [S, N, 3], log-probabilities
    has_opinion: Tensor | None  # [S, N, 1]
    opinion_tags: Tensor | None  # [S, N, 3]
    presence: Tensor | None  # [S, C]
    category_labels: Tensor | None  # [S, C, K]

    def rows(self, rows: Tensor, size: int) -> "Reading":
        """Of some windows, none longer than `size`."""
        by_word = {name: getattr(self, name) for name in ("words", "aspect_tags", "has_opinion", "opinion_tags")}
        by_window = {name: getattr(self, name) for name in ("presence", "category_labels")}
        chosen = {name: values[rows, :size] for name, values in by_word.items() if values is not None}
        return replace(self, **chosen, **{name: value[rows] for name, value in by_window.items() if value is not None})


@dataclass(frozen=True, kw_only=True)
class ExtractOutput(Output):
    reading: Reading
    links: Tensor | None  # [A, N]
    category: Tensor | None  # [A, C]


class Extractor(GDD):
    config_class = ExtractConfig
    config: ExtractConfig
    growing = ("text_categories", "aspect_category")

    def __init__(self, config: ExtractConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        size, marked = self.encoder.size, assets.documents["marked"]
        self.categories: list[str] = marked["categories"] if config.categories else []
        self._columns = {category_key(name): column for column, name in enumerate(self.categories)}
        self.per_sentence = config.reads == "sentence" or (config.reads == "auto" and not marked["passages"])
        self.aspect_tagger = Tagger(size)
        self.has_opinion = nn.Linear(size, 1) if {ASPECTS, WITH_OPINION} <= set(marked["kinds"]) else None
        opinions = config.opinions and OPINIONS in marked["kinds"]
        self.opinion_tagger = Tagger(size) if opinions else None
        self.links = Links(size, config.link_width) if opinions else None
        self.text_categories = TextCategories(size, len(self.categories), len(labels)) if self.categories else None
        named = self.categories and marked["of_aspects"]
        self.aspect_category = nn.Linear(size, len(self.categories)) if named else None

    @classmethod
    def gather(cls, config: GDDConfig, train: Sequence[Window]) -> Assets:
        assets = super().gather(config, train)
        return replace(assets, documents=assets.documents | {"marked": _marked(train)})

    @classmethod
    def inherit(cls, config: GDDConfig, parent: Assets, train: Sequence[Window]) -> Assets:
        """It keeps all that the parent has learnt to mark, and its new categories follow the parent's."""
        old, own = parent.documents["marked"], _marked(train)
        known = old["categories"] if "text_categories.evidence.weight" in parent.pretrained else []
        keys = set(map(category_key, known))
        marked = {
            "kinds": sorted({*old["kinds"], *own["kinds"]}),
            "categories": known + [name for name in own["categories"] if category_key(name) not in keys],
            "of_aspects": (old["of_aspects"] and bool(known)) or own["of_aspects"],
            "passages": old["passages"] or own["passages"],
        }
        return replace(parent, documents=parent.documents | {"marked": marked})

    @property
    def answer_fields(self) -> tuple[str, ...]:
        """Those that its answers have beyond a judged aspect's."""
        categories = ("category", "categories") * bool(self.categories)
        return ("confidence", *("opinions",) * bool(self.links), *categories)

    def featurize(self, window: Window, pieces: Pieces | None = None) -> WindowFeatures:  # type: ignore[override]
        asked = window if window.targets else replace(window, targets=_STAND_IN)
        stars = self.tags.stars(asked) if self.has_global else []
        judged = Features(pieces or self.encoder.featurize(window), np.array(asked.targets), stars)
        return WindowFeatures(judged, window.own_words, bool(window.targets))

    def collate(self, features: Sequence[WindowFeatures]) -> WindowBatch:  # type: ignore[override]
        judged = self._collate([item.judged for item in features])
        size = judged.distance.shape[1]
        firsts = torch.from_numpy(np.concatenate([item.judged.targets[:, :1] for item in features]))
        offsets = torch.where(torch.arange(size) < firsts, -judged.distance, judged.distance)
        asked = torch.tensor([item.has_aspects for item in features])[judged.window].nonzero().squeeze(1)
        return WindowBatch(judged, own_mask([item.own for item in features], size), offsets, asked)

    def forward(self, batch: WindowBatch, explain: bool = False) -> ExtractOutput:  # type: ignore[override]
        return self.judge_reading(self.read(batch.judged.pieces, batch.own), batch, explain)

    def read(self, pieces: PieceBatch, own: Tensor) -> Reading:
        words = self.encoder(pieces)
        with torch.autocast(words.device.type, enabled=False):
            dropped = self.dropout(words)
            return Reading(
                words,
                self.aspect_tagger(dropped),
                self.has_opinion(dropped) if self.has_opinion else None,
                self.opinion_tagger(dropped) if self.opinion_tagger else None,
                *(self.text_categories(dropped, own) if self.text_categories else (None, None)),
            )

    def judge_reading(self, reading: Reading, batch: WindowBatch, explain: bool = False) -> ExtractOutput:
        words, judged, asked = reading.words, batch.judged, batch.asked
        sentiment = self.judge(words, judged, explain)
        links = category = None
        with torch.autocast(words.device.type, enabled=False):
            sums = sum_groups(words[judged.window[judged.aspect], judged.position], judged.aspect, len(judged.window))
            aspects = self.dropout(sums / (judged.distance == 0).sum(1, keepdim=True))  # [A, D]
            if self.links:
                real = judged.pieces.word_mask
                links = self.links(self.dropout(words), real, aspects, judged.window, batch.offsets)[asked]
            if self.aspect_category and reading.presence is not None:
                # An aspect's category is one that its text has. The text's head learns that apart.
                in_text = functional.logsigmoid(reading.presence.detach())[judged.window]
                category = (self.aspect_category(aspects) + in_text)[asked]
        explanation = Explanation()
        if explain:
            by_word = {name: values[asked] for name, values in sentiment.explanation.by_word.items()}
            if links is not None and reading.opinion_tags is not None:
                by_word["opinion"] = links.sigmoid() * _in_a_span(reading.opinion_tags)[judged.window[asked]]
            by_word["any_aspect"] = _in_a_span(reading.aspect_tags)[judged.window[asked]]
            values = {name: value[asked] for name, value in sentiment.explanation.values.items()}
            explanation = Explanation(by_word, values=values)
        return ExtractOutput(sentiment.logits[asked], explanation, reading=reading, links=links, category=category)

    def loss(self, output: Output, gold: Tensor, windows: Sequence[Window]) -> list[LossTerm]:
        """A sum over all that is marked, for each window: a word weighs the same in a batch of long sentences."""
        assert isinstance(output, ExtractOutput)
        reading, wanted = output.reading, to_device(targets_of(windows, self._columns, self.labels), gold.device)
        tags = reading.aspect_tags
        if reading.has_opinion is not None:
            partly = wanted.only_with_opinion[:, None, None]
            tags = torch.where(partly, with_an_opinion(tags, reading.has_opinion), tags)
        by_word = _choices(tags, wanted.aspect_tags) - (tags * wanted.soft_tags).sum()
        total = _choices(output.logits, gold)
        if reading.opinion_tags is not None and output.links is not None:
            by_word = by_word + _choices(reading.opinion_tags, wanted.opinion_tags)
            total = total + _yes_or_no(output.links, wanted.links)
        if reading.presence is not None and reading.category_labels is not None:
            total = total + _yes_or_no(reading.presence, wanted.presence)
            total = total - (reading.category_labels.log_softmax(-1) * wanted.category_labels).sum()
        if output.category is not None:
            total = total + _choices(output.category, wanted.category)
        return [LossTerm(total + self.config.tag_weight * by_word, len(windows))]


def _marked(train: Sequence[Window]) -> dict[str, Any]:
    marks = [window.marks for window in train if window.marks]
    of_aspects = [name for one in marks for name in one.categories if name]
    spellings = Counter([*of_aspects, *(category.name or "" for one in marks for category in one.present)])
    commonest = {category_key(name): name for name, _ in reversed(spellings.most_common())}
    return {
        "kinds": sorted({kind for one in marks for kind in one.complete}),
        "categories": sorted(commonest.values()),
        "of_aspects": bool(of_aspects),
        "passages": sum(sum(window.sentence_starts()) > 1 for window in train) > _PASSAGES * len(train),
    }


def own_mask(spans: Sequence[tuple[int, int]], size: int) -> Tensor:
    edges, positions = torch.tensor(spans), torch.arange(size)
    return (edges[:, :1] <= positions) & (positions < edges[:, 1:])  # [S, N]


def _in_a_span(tags: Tensor) -> Tensor:
    return 1 - tags[..., OUTSIDE].exp()


def _choices(logits: Tensor, gold: Tensor) -> Tensor:
    return functional.cross_entropy(
        logits.float().flatten(0, -2), gold.flatten(), reduction="sum", ignore_index=IGNORED
    )


def _yes_or_no(logits: Tensor, gold: Tensor) -> Tensor:
    known = (gold != IGNORED).float()
    return functional.binary_cross_entropy_with_logits(logits, gold * known, known, reduction="sum")
