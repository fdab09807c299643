import pytest
import torch

from absa_ray.errors import UserError
from absa_ray.run_config import TrainConfig
from absa_ray.training.loop import Trainer
from absa_ray.training.optimizer import make_optimizer
from tests.tiny import sample


@pytest.mark.parametrize("decay", [1, 0.5])
def test_each_weight_moves_at_the_rate_of_its_place(parts, decay):
    """Adam's first step moves a weight by its rate, whatever the gradient's size."""
    config = TrainConfig(
        learning_rate=0.01, encoder_learning_rate=0.001, layer_decay=decay, weight_decay=0, schedule="constant"
    )
    trainer = Trainer(parts.model("gdd"), sample()[:8], [], config, 0)
    before = {name: weight.detach().clone() for name, weight in trainer.weights.items()}
    trainer.train_epoch(1)
    expected = {
        "classifier.weight": 0.01,
        "layers.0.value.weight": 0.01,
        "encoder.transformer.encoder.layer.1.output.dense.weight": 0.001,
        "encoder.transformer.encoder.layer.0.output.dense.weight": 0.001 * decay,
        "encoder.transformer.embeddings.word_embeddings.weight": 0.001 * decay**2,
    }
    moved = {name: (trainer.weights[name] - before[name]).abs().max().item() for name in expected}
    assert moved == pytest.approx(expected, rel=0.01)


def test_frozen_token_embeddings_stay_as_they_were(parts):
    trainer = Trainer(parts.model("gdd", train_embeddings=False), sample()[:8], [], TrainConfig(), 0)
    table = trainer.model.encoder.transformer.get_input_embeddings().weight
    before = table.clone()
    trainer.train_epoch(1)
    assert torch.equal(table, before)


def test_decay_by_layer_is_refused_where_no_layers_can_be_told():
    weights = {"encoder.shared.weight": torch.nn.Parameter(torch.zeros(1))}
    with pytest.raises(UserError, match="layer_decay"):
        make_optimizer(weights, weights, TrainConfig(layer_decay=0.9))


@pytest.mark.parametrize(
    ("changes", "shares"),
    [
        ({"warmup": 0.25}, [1 / 2, 1, 1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6]),
        ({"warmup": 0}, [step / 8 for step in range(8, 0, -1)]),
        ({"schedule": "constant"}, [1] * 8),
    ],
    ids=str,
)
def test_the_steps_of_a_run_follow_the_schedule_in_every_group(parts, changes, shares):
    config = TrainConfig(epochs=2, batch_size=2, learning_rate=0.01, encoder_learning_rate=0.001, **changes)
    trainer, seen = Trainer(parts.model("gdd"), sample()[:7], [], config, 0), []
    trainer.optimizer.register_step_pre_hook(lambda own, *_: seen.extend(group["lr"] for group in own.param_groups))
    while not trainer.done:
        trainer.run_epoch()
    assert seen == pytest.approx([share * peak for share in shares for peak in (0.001, 0.01)])
