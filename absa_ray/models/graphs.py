"""The two operations that graph layers need, on edges packed graph by graph: from DGL, or from plain torch."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Literal, Protocol

import torch
from torch import Tensor

from absa_ray.errors import UserError
from absa_ray.models.layers import sum_groups

log = logging.getLogger(__name__)

Backend = Literal["auto", "dgl", "torch"]


class Graphs(Protocol):
    def softmax(self, scores: Tensor) -> Tensor:
        """Normalise over each graph's edges: [edges, heads] -> [edges, heads]."""

    def sum(self, values: Tensor) -> Tensor:
        """Sum over each graph's edges: [edges, ...] -> [graphs, ...]."""


class TorchGraphs:
    def __init__(self, graph_of_edge: Tensor, sizes: Tensor) -> None:
        self.graph_of_edge, self.count = graph_of_edge, len(sizes)

    def softmax(self, scores: Tensor) -> Tensor:
        scores, index = scores.float(), self.graph_of_edge
        top = scores.new_full((self.count, scores.shape[1]), -torch.inf)
        top = top.scatter_reduce(0, index[:, None].expand_as(scores), scores.detach(), "amax")
        weights = (scores - top.index_select(0, index)).exp()
        return weights / self.sum(weights).index_select(0, index)

    def sum(self, values: Tensor) -> Tensor:
        return sum_groups(values.float(), self.graph_of_edge, self.count)


@cache
def choose_backend(asked: Backend, device: torch.device) -> tuple[str, Callable[[Tensor, Tensor], Graphs]]:
    obstacle = None if asked == "torch" else _dgl_obstacle(device)
    if asked == "dgl" and obstacle:
        raise UserError(f"model.backend is dgl, but {obstacle}. Install a matching DGL, or set model.backend to auto.")
    if asked == "torch" or obstacle:
        log.debug("Graph back end: torch (%s).", obstacle or "as asked")
        return "torch", TorchGraphs
    from absa_ray.models.dgl_graphs import DGLGraphs

    log.debug("Graph back end: dgl.")
    return "dgl", DGLGraphs


def _dgl_obstacle(device: torch.device) -> str | None:
    """Return why DGL cannot run on this device, or None if it can."""
    if find_spec("dgl") is None:
        return "DGL is not installed"
    try:
        from absa_ray.models.dgl_graphs import DGLGraphs

        one = torch.ones(1, dtype=torch.long, device=device)
        DGLGraphs(one - 1, one).sum(torch.ones(1, 1, device=device))
    except Exception as error:  # a build for another torch or device fails in many ways
        return f"this DGL cannot run on {device} ({str(error).strip().partition(chr(10))[0][:150]})"
    return None
