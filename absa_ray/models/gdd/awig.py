"""Aspect-word graphs as tensors, and the embedding of their composed tags (GDD, section 3.3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from absa_ray.models.gdd.dgat import Edges
from absa_ray.models.layers import owners
from absa_ray.text.distances import aspect_word_graph, neighbours
from absa_ray.text.windows import Window

_PADDING, _UNKNOWN = 0, 1


@dataclass(frozen=True)
class Star:
    """An aspect's graph: the aspect is the centre, with an edge to each word that the tree connects to it.

    A star with no leaves keeps one stand-in edge, so that no tensor is empty; its result is zeroed.
    """

    words: np.ndarray  # [edges]
    tags: np.ndarray  # [edges, relations + 1]
    has_leaves: bool


@dataclass(frozen=True)
class StarBatch:
    edges: Edges
    position: Tensor  # [edges], the leaf's place in its own window
    tags: Tensor  # [distinct tags, relations + 1]
    sizes: Tensor  # [aspects]
    has_leaves: Tensor  # [aspects]


class Tags(nn.Module):
    """Embeds tags. A tag is a tree path's first relations and its length, and its vector joins their embeddings."""

    def __init__(self, vocabulary: Sequence[str], *, relations: int, longest: int, width: int) -> None:
        super().__init__()
        self.ids = {relation: index for index, relation in enumerate(vocabulary, _UNKNOWN + 1)}
        self.slots, self.longest = relations, longest
        self.size = (relations + 1) * width
        self.relation = nn.Embedding(len(vocabulary) + 2, width, padding_idx=_PADDING)
        self.length = nn.Embedding(longest, width)
        nn.init.zeros_(self.relation.weight[_UNKNOWN])  # training never sees it

    @torch.no_grad()
    def count_lengths(self) -> int:
        """Make one feature of a tag's vector count the path's length. Returns its index."""
        self.length.weight[:, 0] = torch.arange(self.longest)
        return self.size - self.length.embedding_dim

    def stars(self, window: Window) -> list[Star]:
        arcs = neighbours(window.heads, window.relations)
        result = []
        for target in window.targets:
            leaves = aspect_word_graph(arcs, target)
            words, paths = zip(*leaves or [(0, ("",))])
            result.append(Star(np.array(words), np.array(list(map(self._tag, paths)), np.int16), bool(leaves)))
        return result

    def _tag(self, path: tuple[str, ...]) -> list[int]:
        ids = [self.ids.get(relation, _UNKNOWN) for relation in path[: self.slots]]
        return [*ids, *[_PADDING] * (self.slots - len(ids)), min(len(path), self.longest) - 1]

    @staticmethod
    def collate(stars: Sequence[Star], first_words: np.ndarray) -> StarBatch:
        """Batch the stars. `first_words` says where each star's window starts among the batch's real words."""
        sizes = [len(star.words) for star in stars]
        position = np.concatenate([star.words for star in stars])
        tags = np.concatenate([star.tags for star in stars])
        _, firsts, tag = np.unique(tags.view(f"V{tags.strides[0]}"), return_index=True, return_inverse=True)
        words = torch.from_numpy(position + np.repeat(first_words, sizes))
        return StarBatch(
            Edges(owners(sizes), words, torch.from_numpy(tag.reshape(-1))),
            torch.from_numpy(position),
            torch.from_numpy(tags[firsts]).long(),
            torch.tensor(sizes),
            torch.tensor([star.has_leaves for star in stars]),
        )

    def forward(self, tags: Tensor) -> Tensor:
        return torch.cat([self.relation(tags[:, :-1]).flatten(1), self.length(tags[:, -1])], -1)
