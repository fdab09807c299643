"""DMMN-SDCM against its equations, written as plain loops."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from absa_ray.models.dmmn.merged import UNREACHABLE, merge
from absa_ray.models.dmmn.modules import gold_moments
from absa_ray.text.windows import Window
from tests.tiny import forward, loss, sample, windows_of

# the wine list beats tea | cake
WINDOW = Window(
    words=("the", "wine", "list", "beats", "tea", "cake"),
    spans=(),
    spaced=(),
    heads=(2, 2, 3, -1, 3, -1),
    relations=("det", "compound", "nsubj", "ROOT", "dobj", "ROOT"),
    targets=((1, 2), (1, 3), (4, 5), (5, 6)),
    labels=("neutral", "positive", "negative", "positive"),
    aspects=(0, 1, 2, 3),
)


def test_aspects_merge_into_placeholders():
    merged = merge(WINDOW, 0.1)
    assert merged.words == ["the", None, "beats", None, None]
    assert merged.distance[0].tolist() == merged.distance[1].tolist() == [1, 0, 1, 2, UNREACHABLE]
    assert merged.closeness[1] == pytest.approx([1, 1, 1 - 2 / 5, 0.1])


def test_moments_are_the_papers():
    assert gold_moments(["positive"] * 2) == {"mean": 1, "variance": 0, "skewness": 0.5}
    assert gold_moments(["negative"] * 2)["mean"] == 0
    assert gold_moments(["positive", "negative"]) == {"mean": 0.5, "variance": 1, "skewness": 0.5}
    assert gold_moments(["positive", "positive", "negative"])["skewness"] == pytest.approx((1 - 16 / 27) / 2)


def bidirectional(layer, values):
    lstm = nn.LSTM(layer.ahead.input_size, layer.ahead.hidden_size, bidirectional=True)
    reverse = {f"{name}_reverse": weight for name, weight in layer.back.state_dict().items()}
    lstm.load_state_dict(layer.ahead.state_dict() | reverse)
    return lstm(values)[0]


def attend(scores, values):
    return sum(weight * value for weight, value in zip(torch.cat(scores).softmax(0), values))


def pool(layer, values):
    return attend([layer.score[2](layer.score[0](value).tanh()) for value in values], values)


def plain(model, window):
    config, merged = model.config, merge(window, 0.1)

    def embed(words):
        return torch.tensor(np.array([model.vectors.vector(word) if word else model.placeholder for word in words]))

    memory, states = bidirectional(model.memory, embed(merged.words)), []
    for (first, last), distance in zip(window.targets, merged.distance):
        target = pool(model.term_pool, bidirectional(model.term, embed(window.words[first:last])))
        state = torch.zeros(config.hidden)
        for reach, hop in enumerate(model.hops, 1):
            seen, before = memory[distance <= reach], [state] if reach > 1 else []
            matrix = torch.cat([hop.memory.weight, hop.question.weight], 1)
            scores = [hop.score((matrix @ torch.cat([m, *before, target]) + hop.question.bias).tanh()) for m in seen]
            gate = (hop.gate_bias + (hop.gate(state) if before else 0)).sigmoid()
            state = gate * hop.output(attend(scores, seen)) + (1 - gate) * state
        states.append(state)

    zs, moment_loss = [], 0
    for name, moment in model.moments.items():
        zs.append(moment.represent(pool(moment.pool, memory)).tanh())
        estimate = moment.estimate(torch.cat([zs[-1], sum(states) / len(states)])).sigmoid()[0]
        goal = gold_moments(window.labels)[name]
        moment_loss -= getattr(config.moments, name) * (goal * estimate.log() + (1 - goal) * (1 - estimate).log())
    logits = []
    for own, state in enumerate(states):
        closeness = merged.closeness[own] if config.semantic_weighting else [1] * len(states)
        pairs = [float(weight) * torch.cat([other, state]) for weight, other in zip(closeness, states)]
        if config.inter_aspect == "attention":
            related = attend([model.inter.score(pair) for pair in pairs], pairs)
        else:
            related = bidirectional(model.inter.lstm, torch.stack(pairs))[own]
        logits.append(model.classifier(torch.cat([state, related, *zs])))
    return torch.stack(logits), moment_loss


@pytest.mark.parametrize(
    "changes", [{}, {"hops": 3, "inter_aspect": "bilstm", "moments": {"skewness": 0.3}}, {"semantic_weighting": False}]
)
@torch.no_grad()
def test_the_model_and_its_loss_equal_plain_loops(parts, changes):
    model, batch = parts.model("dmmn", **changes), [WINDOW, *windows_of(sample()[:3])]
    logits, moment_losses = zip(*(plain(model, window) for window in batch))
    torch.testing.assert_close(forward(model, batch).logits, torch.cat(logits))
    gold = torch.tensor([model.labels.index(label) for window in batch for label in window.labels])
    expected = nn.functional.cross_entropy(torch.cat(logits), gold) + 1.5 * sum(moment_losses) / len(batch)
    torch.testing.assert_close(loss(model, batch), expected)


def test_every_hop_is_among_the_parameters(parts):
    names = dict(parts.model("dmmn", hops=3).named_parameters())
    assert all(f"hops.{hop}.score.weight" in names for hop in range(3))


def test_inter_aspect_attention_runs_over_the_aspects(parts):
    weights = forward(parts.model("dmmn"), [WINDOW], explain=True).explanation.by_aspect["attention"]
    assert torch.allclose(weights.sum(1), torch.ones(4)) and weights.max() < 0.9


def test_the_aspects_words_steer_the_hops(parts):
    model, other = parts.model("dmmn"), replace(WINDOW, words=("the", "bad", "room", "beats", "tea", "cake"))
    first, second = (
        forward(model, [window], explain=True).explanation.by_word["hop_1"][1] for window in (WINDOW, other)
    )
    assert (first - second).abs().max() > 1e-5
