"""Copies of an encoder's matrices in bfloat16, for training on a CPU.

Autocast makes the same copies, but anew in every step, and widens all their gradients at once, so that each is
fetched from memory several times. Here each matrix is widened, updated and narrowed while it is in the cache.
"""

from typing import Any

import torch
from torch import Tensor, nn

from absa_ray.models.encoders.packed_bert import PackedBert


def _matrices(model: nn.Module) -> dict[str, Tensor]:
    """Return the trained matrices of packed encoders. Other encoders may read theirs outside autocast."""
    return {
        f"{name}.weight": layer.weight
        for prefix, encoder in model.named_modules()
        if isinstance(encoder, PackedBert)
        for name, layer in encoder.named_modules(prefix=prefix)
        if isinstance(layer, nn.Linear) and layer.weight.requires_grad
    }


class WorkingCopies:
    """The copies are valid as long as only `step` changes the weights, and only `forward` reads them."""

    def __init__(self, model: nn.Module) -> None:
        self.model, self.weights = model, _matrices(model)
        self.copies = {name: weight.detach().bfloat16().requires_grad_() for name, weight in self.weights.items()}
        self.scratch = torch.empty(max(map(torch.numel, self.weights.values()), default=0))

    def __call__(self, inputs: Any) -> Any:
        return torch.func.functional_call(self.model, self.copies, (inputs,), tie_weights=False)

    @torch.no_grad()
    def step(self, optimizer: torch.optim.Optimizer, clip: float | None) -> None:
        """Clip the gradients as `clip_grad_norm_` does, take an optimizer step, and clear the gradients."""
        others = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        narrow = {name: copy.grad for name, copy in self.copies.items() if copy.grad is not None}
        scale = 1.0
        if clip:  # row by row, which uses every thread, and so that no long sum is rounded to bfloat16
            norms = [*(gradient.norm(dim=1).float() for gradient in narrow.values()), *map(torch.norm, others)]
            scale = min(clip / (float(torch.hstack(norms).norm()) + 1e-6), 1.0)
        for gradient in others:
            gradient.mul_(scale)
        optimizer.step()  # it passes over the weights that have no gradient
        optimizer.zero_grad()
        for name, gradient in narrow.items():
            weight, copy = self.weights[name], self.copies[name]
            weight.grad = self.scratch[: weight.numel()].view_as(weight).copy_(gradient).mul_(scale)
            optimizer.step()
            copy.copy_(weight)
            weight.grad = copy.grad = None
