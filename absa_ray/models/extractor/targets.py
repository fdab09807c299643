"""A batch's gold annotations as tensors. Whatever a window's data set does not mark completely is IGNORED."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from absa_ray.data.annotations import category_key
from absa_ray.data.records import ASPECTS, OPINIONS, WITH_OPINION
from absa_ray.models.base import IGNORED
from absa_ray.models.extractor.spans import OUTSIDE, tags_of
from absa_ray.text.windows import Window


@dataclass(frozen=True)
class Targets:
    aspect_tags: Tensor  # [windows, words]
    only_with_opinion: Tensor  # [windows]
    opinion_tags: Tensor  # [windows, words]
    links: Tensor  # [aspects, words]
    category: Tensor  # [aspects]
    presence: Tensor  # [windows, categories]
    category_labels: Tensor  # [windows, categories, labels]: shares, all 0 where none is known
    soft_tags: Tensor  # [windows, words, 3]: a teacher's probabilities, in place of `aspect_tags`


def targets_of(windows: Sequence[Window], categories: Mapping[str, int], labels: Sequence[str]) -> Targets:
    size, aspects = max(len(window.words) for window in windows), sum(len(window.targets) for window in windows)
    aspect_tags, opinion_tags = np.full((2, len(windows), size), IGNORED)
    links, category = np.full((aspects, size), IGNORED), np.full(aspects, IGNORED)
    presence = np.full((len(windows), len(categories)), IGNORED)
    shares, partly = np.zeros((*presence.shape, len(labels)), np.float32), np.zeros(len(windows), bool)
    soft, first = np.zeros((len(windows), size, 3), np.float32), 0
    for row, window in enumerate(windows):
        asked, first = range(first, first + len(window.targets)), first + len(window.targets)
        if not (marks := window.marks):
            continue
        own = slice(*window.own_words)
        if marks.complete & {ASPECTS, WITH_OPINION}:
            aspect_tags[row, own], partly[row] = tags_of(marks.aspects, size)[own], ASPECTS not in marks.complete
            if marks.soft_tags is not None:
                aspect_tags[row], soft[row, own, OUTSIDE] = IGNORED, 1
                for word, begin, inside in marks.soft_tags:
                    soft[row, word] = max(1 - begin - inside, 0), begin, inside
        if OPINIONS in marks.complete:
            opinion_tags[row, own] = tags_of(marks.opinions, size)[own]
            for at, linked in zip(asked, marks.links):
                for spans, value in ((marks.opinions, 0), (linked, 1)):
                    for span in spans:
                        links[at, slice(*span)] = value
        category[asked] = [categories.get(category_key(name or ""), IGNORED) for name in marks.categories]
        presence[row, [categories[key] for key in marks.absent if key in categories]] = 0
        for one in marks.present:
            if (column := categories.get(category_key(one.name or ""))) is not None:
                presence[row, column] = 1
                shares[row, column] += [one.label == label for label in labels]
    shares /= np.maximum(shares.sum(-1, keepdims=True), 1)
    arrays = aspect_tags, partly, opinion_tags, links, category, presence, shares, soft
    return Targets(*map(torch.from_numpy, arrays))
