"""Torch emulates bfloat16 where the processor has none."""

import pytest
import torch

from absa_ray.models.encoders import packed_bert
from absa_ray.models.registry import model_class
from absa_ray.run_config import TrainConfig
from absa_ray.training.loop import Trainer
from tests.tiny import parsed_reviews, sample, windows_of


@pytest.fixture(autouse=True)
def any_processor(monkeypatch):
    monkeypatch.setattr("absa_ray.inference.devices.has_bfloat16", lambda device: True)
    # With only AVX2, oneDNN has no LSTM in bfloat16, and torch's own must run.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", torch.ops.mkldnn._is_mkldnn_bf16_supported())


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def test_it_multiplies_in_bfloat16_keeps_float32_weights_and_learns_alike(parts):
    gradients, losses, products = {}, {}, {}
    for precision in ("float32", "bfloat16"):
        config = TrainConfig(precision=precision, epochs=6, batch_size=4, learning_rate=0.01)
        trainer = Trainer(parts.model("gdd", dropout=0), sample()[:12], [], config, 0)
        layer = trainer.model.encoder.transformer.encoder["layer"][0].intermediate["dense"]
        layer.register_forward_hook(lambda _, given, result, key=precision: products.update({key: result.dtype}))
        trainer.backward(trainer.own_part(range(12)))
        gradients[precision] = flat(weight.grad for weight in trainer.weights.values())
        losses[precision] = [trainer.train_epoch(number) for number in range(1, 7)]
        assert {weight.dtype for weight in trainer.model.parameters()} == {torch.float32}
    assert products == {"float32": torch.float32, "bfloat16": torch.bfloat16}
    assert torch.cosine_similarity(*gradients.values(), dim=0) > 0.99
    assert losses["bfloat16"] == pytest.approx(losses["float32"], abs=0.05)
    assert losses["bfloat16"][-1] < 0.7 * losses["bfloat16"][0]


@pytest.mark.parametrize("name", ["gdd", "extract", "dmmn", "bert-pair", "lcf-bert", "bert-rgat"])
@pytest.mark.parametrize("clip", [None, 0.01, 1000])
def test_working_copies_take_the_steps_that_plain_autocast_takes(parts, monkeypatch, name, clip):
    """Adam's step hides a gradient's scale, so its moments are compared too."""

    def trained(with_copies):
        config = TrainConfig(precision="bfloat16", batch_size=4, clip=clip, encoder_learning_rate=1e-3, layer_decay=0.5)
        trainer = Trainer(parts.model(name), (parsed_reviews() if name == "extract" else sample())[:8], [], config, 0)
        start, calls = flat(trainer.weights.values()), []
        trainer.optimizer.register_step_pre_hook(lambda *_: calls.append(1))
        trainer.train_epoch(1)
        trainer.train_epoch(2)
        states = [trainer.optimizer.state[weight] for weight in trainer.weights.values()]
        assert {int(state["step"]) for state in states} == {2 * trainer.steps_per_epoch}
        matrices = 12 if with_copies and name != "dmmn" else 0  # each takes its step apart
        assert len(calls) == 2 * trainer.steps_per_epoch * (1 + matrices)
        return flat(trainer.weights.values()) - start, flat(state["exp_avg"] for state in states)

    fast = trained(True)
    monkeypatch.setattr(model_class(name), "allows_working_copies", False)  # as a plug-in's model trains
    for found, expected in zip(fast, trained(False)):
        assert (found - expected).norm() <= (0.03 if clip == 0.01 else 0) * expected.norm()


@pytest.mark.parametrize("count", [1, 2, 7])
def test_filling_a_bucket_and_narrow_attention_change_only_the_rounding(parts, monkeypatch, count):
    encoder = parts.model("gdd").encoder.train()
    batch = encoder.collate([encoder.featurize(window) for window in windows_of(sample()[:count])])
    direction, rows = torch.randn(len(batch.ids), encoder.size), []
    encoder.transformer.encoder["layer"][0].register_forward_hook(lambda *given: rows.append(len(given[-1])))

    def outcome(narrow):
        encoder.zero_grad()
        with torch.autocast("cpu", enabled=narrow):
            states = encoder.token_states(batch)
        (states * direction).sum().backward()
        return states, flat(weight.grad for weight in encoder.parameters())

    plain, found = outcome(False), [outcome(True)]
    monkeypatch.setattr(packed_bert, "_BUCKET", batch.packing.mask.numel())  # as many tokens as places
    found.append(outcome(True))
    assert rows[0] < rows[1] and rows[1] % 16 == 0
    for pair in found:
        assert all((one - other).norm() < 0.02 * other.norm() for one, other in zip(pair, plain))


def test_narrow_attention_has_its_dropout(parts):
    encoder = parts.model("gdd").encoder.train()
    batch = encoder.collate([encoder.featurize(window) for window in windows_of(sample()[:2])])
    with torch.autocast("cpu"):
        assert torch.equal(encoder(batch), encoder(batch))
        encoder.transformer.encoder["layer"][0].dropout.p = 0.5
        assert not torch.equal(encoder(batch), encoder(batch))


def test_a_resumed_run_repeats_the_one_that_went_on(parts):
    def start():
        return Trainer(parts.model("gdd"), sample()[:24], [], TrainConfig(precision="bfloat16", epochs=2), 0)

    whole, halted, resumed = start(), start(), start()
    halted.run_epoch()
    resumed.resume(halted.state())
    for trainer in (whole, resumed):
        while not trainer.done:
            trainer.run_epoch()
        trainer.restore_best()
    assert torch.equal(flat(whole.weights.values()), flat(resumed.weights.values()))
