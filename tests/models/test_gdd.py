"""GDD against its equations, written as plain loops."""

import math
from dataclasses import replace
from importlib.util import find_spec

import pytest
import torch

from absa_ray.errors import UserError
from absa_ray.models.graphs import choose_backend
from absa_ray.text.distances import neighbours, paths
from tests.tiny import forward, loss, sample, windows_of

needs_dgl = pytest.mark.skipif(find_spec("dgl") is None, reason="DGL has no wheel for this platform")


def softmax(scores):
    return torch.stack(scores).softmax(0)


def plain_local(model, words, first, last):
    config, attention = model.config, model.attention
    masked = []
    for at, word in enumerate(words):
        k = max(first - at, at - last + 1, 0)
        weight = 1 if config.mask == "none" else k <= config.window_radius
        if config.mask == "gaussian":
            sigma = torch.log1p(model.sigma.network(words.mean(0)).exp()) + config.sigma_floor
            weight = torch.distributions.Normal(0, sigma).log_prob(torch.tensor(k * config.sample_interval)).exp()
        masked.append(weight * word)
    query, key, value = (layer(torch.stack(masked)) for layer in (attention.query, attention.key, attention.value))
    if config.self_attention == "covariance":
        query, key = query - query.mean(0), key - key.mean(0)
    return ((query @ key.T / math.sqrt(words.shape[1])).softmax(1) @ value)[first:last].mean(0)


def correlation(a, b):
    return torch.stack([sum(a[i] * b[(i + k) % len(a)] for i in range(len(a))) for k in range(len(a))])


def plain_global(model, words, window, first, last):
    config, tags = model.config, model.tags
    leaves, edges = [], []
    for word, path in paths(neighbours(window.heads, window.relations), range(first, last)).items():
        if path:
            slots = [tags.relation.weight[tags.ids[relation]] for relation in path[: config.path_relations]]
            slots += [torch.zeros(config.tag_width)] * (config.path_relations - len(slots))
            edges.append(torch.cat([*slots, tags.length.weight[min(len(path), config.longest_path) - 1]]))
            leaves.append(words[word])
    centre, root = words[first:last].sum(0), math.sqrt(config.head_width)
    for number, layer in enumerate(model.layers):
        edges = [model.retag[number - 1](edge) for edge in edges] if number else edges
        dual, relational = [], []
        for head in range(config.heads):
            own = slice(head * config.head_width, (head + 1) * config.head_width)
            a, h = layer.centre(centre)[own], [layer.leaf(leaf)[own] for leaf in leaves]
            if config.graph_layer == "dgat":
                e = [layer.edge(edge)[own] for edge in edges]
                beta = softmax([a @ e_i / root for e_i in e])
                omega = softmax([b * (a @ h_i) for b, h_i in zip(beta, h)])
                dual.append(sum(w * correlation(h_i, e_i) / root for w, h_i, e_i in zip(omega, h, e)))
            else:
                dual.append(sum(w * h_i for w, h_i in zip(softmax([a @ h_i / root for h_i in h]), h)))
            rho = softmax([layer.relation(edge)[own].relu() @ layer.relation_score[head] for edge in edges])
            relational.append(sum(r * layer.value(leaf)[own] for r, leaf in zip(rho, leaves)))
        centre = torch.cat(dual + relational)
    return centre


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"layers": 2, "path_relations": 2, "longest_path": 3, "head_width": 5, "backend": "torch"},
        {"mask": "window", "window_radius": 2, "graph_layer": "rgat"},
        {"mask": "none", "self_attention": "original"},
    ],
    ids=str,
)
@torch.no_grad()
def test_the_model_equals_plain_loops(parts, changes):
    model, batch, expected = parts.model("gdd", **changes), windows_of(sample()[:3]), []
    for window in batch:
        words = model.encoder(model.encoder.collate([model.encoder.featurize(window)]))[0]
        for target in window.targets:
            both = [plain_local(model, words, *target), plain_global(model, words, window, *target)]
            expected.append(model.classifier(torch.cat(both)))
    torch.testing.assert_close(forward(model, batch).logits, torch.stack(expected), atol=2e-5, rtol=1e-4)


@needs_dgl
def test_dgl_and_torch_agree_in_outputs_and_gradients(parts):
    batch = windows_of(sample()[:12])
    models = [parts.model("gdd", backend=backend, layers=2) for backend in ("dgl", "torch")]
    assert [model.describe()["backend"] for model in models] == ["dgl", "torch"]
    torch.testing.assert_close(*(forward(model, batch).logits for model in models))
    for model in models:
        loss(model, batch).backward()
    torch.testing.assert_close(*([weight.grad for weight in model.parameters()] for model in models))


def test_dgl_is_refused_where_it_cannot_run():
    assert choose_backend("auto", torch.device("meta"))[0] == "torch"
    with pytest.raises(UserError, match="DGL"):
        choose_backend("dgl", torch.device("meta"))


def test_encoding_for_each_aspect_reads_the_pair_and_nothing_of_the_other_aspects(parts):
    model = parts.model("gdd", encode="aspect")
    window = next(window for window in windows_of(sample()) if len(window.targets) == 3)
    text, spans = window.text_and_spans()
    together = forward(model, [window]).logits
    for at, (passed, (first, last)) in enumerate(zip(model.featurize(window), window.targets, strict=True)):
        pair = model.encoder.tokenizer.encode(text, text[spans[first][0] : spans[last - 1][1]])
        assert passed.tokens.ids.tolist() == pair.ids and passed.tokens.types.tolist() == pair.type_ids
        alone = replace(window, targets=((first, last),), labels=(None,), aspects=(0,))
        torch.testing.assert_close(forward(model, [alone]).logits[0], together[at], atol=1e-5, rtol=1e-4)


def test_a_focused_start_attends_to_the_aspect_and_to_short_paths(parts):
    window = next(window for window in windows_of(sample()) if len(window.words) > 14)
    own = slice(*window.targets[0])
    reached = paths(neighbours(window.heads, window.relations), range(*window.targets[0]))
    near = [word for word, path in reached.items() if len(path) == 1]

    def shares(init):
        weights = forward(parts.model("gdd", init=init), [window], explain=True).explanation.by_word
        return weights["self_attention"][0, own].sum(), weights["relation_attention"][0, near].sum()

    for focused, random in zip(shares("focused"), shares("random")):
        assert focused > 0.5 > random


@pytest.mark.parametrize("kind", ["covariance", "original"])
@torch.no_grad()
def test_the_whole_attention_matrix_is_the_papers_and_its_aspect_rows_are_the_weights_in_use(parts, kind):
    model, some = parts.model("gdd", self_attention=kind), windows_of(sample()[:6])
    explanation, masked = forward(model, some, explain=True).explanation, torch.randn(7, 32)
    for row, (window, (first, last)) in enumerate((one, target) for one in some for target in one.targets):
        used = explanation.by_word["self_attention"][row, : len(window.words)]
        torch.testing.assert_close(explanation.matrices["self_attention"](row)[first:last].mean(0), used)
    query, key = model.attention.query(masked), model.attention.key(masked)
    if kind == "covariance":
        query, key = query - query.mean(0), key - key.mean(0)
    torch.testing.assert_close(model.attention.matrix(masked), (query @ key.T / math.sqrt(32)).softmax(1))
