"""Star graphs as one batched DGL graph."""

import os

import torch
from torch import Tensor

os.environ["DGLBACKEND"] = "pytorch"  # read on import

import dgl


class DGLGraphs:
    """Each star's nodes are consecutive: its centre, then a leaf for each edge."""

    def __init__(self, graph_of_edge: Tensor, sizes: Tensor) -> None:
        edges = len(graph_of_edge)
        self.centres = (sizes + 1).cumsum(0) - sizes - 1
        leaves = torch.arange(edges, device=sizes.device) + graph_of_edge + 1
        self.graph = dgl.graph((leaves, self.centres[graph_of_edge]), num_nodes=edges + len(sizes))
        self.graph.set_batch_num_nodes(sizes + 1)
        self.graph.set_batch_num_edges(sizes)

    def softmax(self, scores: Tensor) -> Tensor:
        with torch.autocast(scores.device.type, enabled=False):
            return dgl.ops.edge_softmax(self.graph, scores.float().contiguous())

    def sum(self, values: Tensor) -> Tensor:
        with torch.autocast(values.device.type, enabled=False):
            return dgl.ops.copy_e_sum(self.graph, values.float().contiguous()).index_select(0, self.centres)
