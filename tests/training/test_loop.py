import pickle

import pytest
import torch
from torch import distributed

from absa_ray.run_config import TrainConfig
from absa_ray.training.batching import training_batches
from absa_ray.training.loop import Diverged, Trainer
from tests.processes import ROOT, Command
from tests.tiny import sample

BATCHES = [list(range(7)), [3]]  # uneven shards, and one with nothing for the second worker


def gradients_and_dev_logits(parts):
    found = []
    for name in ("gdd", "dmmn"):
        trainer = Trainer(parts.model(name, dropout=0), sample()[:7], sample()[:150], TrainConfig(), 0)
        assert len(trainer.featurized_dev.batches) > 1
        for batch in BATCHES:
            trainer.backward(batch)
            found.append([weight.grad.clone() for weight in trainer.weights.values()])
        found.append(torch.from_numpy(trainer.dev_logits()))
    return found


def test_two_workers_take_the_same_step_as_one_and_count_each_dev_aspect_once(parts, tmp_path):
    assert len({sum(len(sentence.aspects) for sentence in sample()[:7][rank::2]) for rank in (0, 1)}) == 2
    expected = gradients_and_dev_logits(parts)
    (tmp_path / "parts").write_bytes(pickle.dumps(parts))
    env = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    workers = [Command("-m", "tests.training.test_loop", tmp_path, rank, cwd=ROOT, env=env) for rank in (0, 1)]
    for rank, worker in enumerate(workers):
        worker.finish()
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected, atol=1e-5, rtol=1e-4)


def test_the_same_seed_gives_the_same_weights(parts):
    def weights(seed):
        trainer = Trainer(parts.model("gdd"), sample()[:64], sample()[:8], TrainConfig(), seed)
        trainer.run_epoch()
        return torch.cat([weight.flatten() for weight in trainer.weights.values()])

    assert torch.equal(weights(1), weights(1)) and not torch.equal(weights(1), weights(2))


def test_training_stops_early_and_returns_to_its_best_epoch(parts):
    config = TrainConfig(epochs=50, patience=2, learning_rate=0.02, schedule="constant")
    trainer, logits = Trainer(parts.model("dmmn"), sample()[:40], sample()[40:80], config, 0), []
    while not trainer.done:
        trainer.run_epoch()
        logits.append(trainer.dev_logits())
    trainer.restore_best()
    assert len(logits) == trainer.best["epoch"] + 2 and (trainer.dev_logits() == logits[-3]).all()


def test_a_nan_loss_is_named(parts):
    trainer = Trainer(parts.model("gdd"), sample()[:64], sample()[:8], TrainConfig(learning_rate=1e30), 0)
    with pytest.raises(Diverged, match="NaN in epoch 1"):
        trainer.run_epoch()


def test_batches_hold_each_sentence_once_and_little_padding():
    lengths = [len(sentence.tree.spans) for sentence in sample()]
    batches = training_batches(lengths, 16, "0")
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert sum(len(batch) * max(lengths[index] for index in batch) for batch in batches) < 1.25 * sum(lengths)


if __name__ == "__main__":
    import sys
    from pathlib import Path

    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    distributed.init_process_group("gloo", f"file://{folder}/meeting", world_size=2, rank=rank)
    torch.save(gradients_and_dev_logits(pickle.loads((folder / "parts").read_bytes())), folder / f"{rank}.pt")
    distributed.destroy_process_group()
