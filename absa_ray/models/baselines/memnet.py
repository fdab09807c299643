"""MemNet: Aspect Level Sentiment Classification with Deep Memory Network."""

from torch import nn

from absa_ray.models.base import Explanation, Output
from absa_ray.models.baselines.on_vectors import VectorBatch, VectorModel
from absa_ray.models.layers import masked_mean, masked_softmax, weighted_sum

_HOPS = 3


class MemNet(VectorModel):
    """The memory is the other words' vectors, weighted by nearness to the aspect. The hops share their weights."""

    def build(self, size: int, hidden: int, classes: int) -> None:
        self.score_memory, self.score_state = nn.Linear(size, 1), nn.Linear(size, 1, bias=False)
        self.carry = nn.Linear(size, size)
        self.classifier = nn.Linear(size, classes)

    def forward(self, batch: VectorBatch, explain: bool = False) -> Output:
        words, inside = self.dropout(batch.words)[batch.window], batch.distance == 0
        memory, context = words * batch.nearness[..., None], batch.real & ~inside
        context = context | (inside & ~context.any(1, keepdim=True))  # the aspect is the whole text
        state, scores, explanation = masked_mean(words, inside), self.score_memory(memory).squeeze(-1), Explanation()
        for hop in range(1, _HOPS + 1):
            alpha = masked_softmax((scores + self.score_state(state)).tanh(), context)
            state = weighted_sum(alpha, memory) + self.carry(state)
            explanation.by_word[f"hop_{hop}"] = alpha
        return Output(self.classifier(state), explanation)
