"""GDD's graph layers (eq. 16-23) on star graphs.

Shapes: A aspects, W words, E edges, G distinct edge tags, U heads of each kind, d a head's width. Words and tags
are projected once and then spread over the edges that share them.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from absa_ray.models.graphs import Graphs
from absa_ray.models.kernels import Linear


@dataclass(frozen=True)
class Edges:
    aspect: Tensor  # [E], ascending
    word: Tensor  # [E]
    tag: Tensor  # [E]


class GraphLayer(nn.Module):
    """Dual-level heads, or R-GAT's ordinary node attention, beside the relational heads."""

    def __init__(
        self, *, centre: int, word: int, edge: int, heads: int, width: int, kind: Literal["dgat", "rgat"]
    ) -> None:
        super().__init__()
        self.shape = (heads, width)
        self.centre = Linear(centre, heads * width, bias=False)  # Wa
        self.leaf = Linear(word, heads * width, bias=False)  # Wi
        self.edge = Linear(edge, heads * width, bias=False) if kind == "dgat" else None  # We
        self.relation = Linear(edge, heads * width)  # Wv1, bv1
        self.relation_score = nn.Parameter(torch.randn(heads, width) / math.sqrt(width))  # Wv2
        self.value = Linear(word, heads * width, bias=False)  # Wv

    @torch.no_grad()
    def start_on_short_paths(self, length_feature: int, longest: int) -> None:
        """Set one hidden unit of each relational head to `longest` minus the path's length, each at its own slope."""
        heads, width = self.shape
        self.relation.weight[::width] = 0
        self.relation.weight[::width, length_feature] = -1
        self.relation.bias[::width] = longest
        self.relation_score[:, 0] = torch.logspace(1, -1, heads, base=2)

    def forward(
        self, centres: Tensor, words: Tensor, tags: Tensor, edges: Edges, graphs: Graphs
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the new centres [A, 2Ud], and each kind of attention [E, U]."""

        def heads(layer: nn.Linear, values: Tensor) -> Tensor:
            return layer(values).float().unflatten(-1, self.shape)  # FFTs need float32

        width = self.shape[1]
        scale = 1 / math.sqrt(width)
        centre = heads(self.centre, centres).index_select(0, edges.aspect)  # [E, U, d]
        leaves = heads(self.leaf, words)  # [W, U, d]
        leaf = leaves.index_select(0, edges.word)
        affinity = (centre * leaf).sum(-1)  # [E, U]
        attention = {}
        if self.edge is None:
            omega = graphs.softmax(affinity * scale)
            by_node = graphs.sum(omega[..., None] * leaf)
        else:
            relations = heads(self.edge, tags)  # [G, U, d]
            beta = graphs.softmax((centre * relations.index_select(0, edges.tag)).sum(-1) * scale)  # eq. 16
            omega = graphs.softmax(beta * affinity)  # eq. 17
            # Eq. 18-19. ψ is linear in the product of spectra, so one inverse transform follows the sum.
            spectra = _spectra(leaves, edges.word).conj() * _spectra(relations, edges.tag)
            summed = graphs.sum(omega[..., None, None] * torch.view_as_real(spectra))
            by_node = torch.fft.irfft(torch.view_as_complex(summed), width) * scale
            attention["edge_attention"] = beta

        scores = (heads(self.relation, tags).relu() * self.relation_score).sum(-1)  # [G, U]
        rho = graphs.softmax(scores.index_select(0, edges.tag))  # eq. 23
        by_relation = graphs.sum(rho[..., None] * heads(self.value, words).index_select(0, edges.word))  # eq. 22
        attention |= {"graph_attention": omega, "relation_attention": rho}
        return torch.cat([by_node.flatten(1), by_relation.flatten(1)], -1), attention  # eq. 21


def _spectra(values: Tensor, index: Tensor) -> Tensor:
    return torch.view_as_complex(torch.view_as_real(torch.fft.rfft(values)).index_select(0, index))
