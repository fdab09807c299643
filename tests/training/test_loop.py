import pickle

import pytest
import torch
from torch import distributed
from torch.nn import functional

from absa_ray.run_config import TrainConfig
from absa_ray.training.batching import training_batches
from absa_ray.training.loop import Diverged, Trainer
from tests.processes import ROOT, Command
from tests.tiny import forward, parsed_reviews, sample

BATCHES = [list(range(7)), [3]]  # uneven shards, and one with nothing for the second worker


def gradients_and_dev_logits(parts):
    found, reviews = [], parsed_reviews()
    reviews = [*reviews[:3], next(one for one in reviews if not one.aspects), *reviews[3:]]  # alone in a batch
    weighted = TrainConfig(label_smoothing=0.1, loss_count="fixed")
    for name, config in (("gdd", TrainConfig()), ("dmmn", TrainConfig()), ("gdd", weighted), ("extract", weighted)):
        data, settings = (reviews, {"threshold": 0.1}) if name == "extract" else (sample(), {})
        trainer = Trainer(parts.model(name, dropout=0, **settings), data[:7], data[:150], config, 0)
        for batch in BATCHES:
            trainer.backward(trainer.own_part(batch))
            found.append([weight.grad.clone() for weight in trainer.weights.values()])
        logits, sentences = trainer.evaluate_dev()
        spans = [(at, *one.span) for at, sentence in enumerate(sentences) for one in sentence.aspects]
        assert bool(spans) == (name == "extract")
        found += [torch.from_numpy(logits), torch.tensor(spans)]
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
        logits.append(trainer.evaluate_dev().logits)
    trainer.restore_best()
    assert len(logits) == trainer.best["epoch"] + 2 and (trainer.evaluate_dev().logits == logits[-3]).all()


def test_the_last_epoch_can_be_kept_whatever_dev_says(parts):
    config = TrainConfig(epochs=14, patience=1, learning_rate=0.02, schedule="constant", keep="last")
    trainer = Trainer(parts.model("dmmn"), sample()[:40], sample()[40:80], config, 0)
    while not trainer.done:
        trainer.run_epoch()
    last, scores = trainer.evaluate_dev().logits, [epoch["dev_macro_f1"] for epoch in trainer.history]
    trainer.restore_best()
    assert len(scores) == 14 and max(scores) > scores[-1] and (trainer.evaluate_dev().logits == last).all()


def test_a_run_that_resumes_at_its_best_epoch_keeps_the_averaged_weights(parts):
    def start():
        return Trainer(parts.model("dmmn"), sample()[:64], sample()[:8], TrainConfig(average=0.9), 0)

    first, second = start(), start()
    first.run_epoch()
    second.resume(first.state())
    torch.testing.assert_close(list(second.best_weights.values()), first.averaged, atol=0, rtol=0)


def gradient(trainer, batch):
    trainer.backward(trainer.own_part(batch))
    return torch.cat([weight.grad.flatten() for weight in trainer.weights.values()])


def test_label_smoothing_is_torchs(parts):
    trainer = Trainer(parts.model("gdd", dropout=0), sample()[:5], [], TrainConfig(label_smoothing=0.2), 0)
    gold = torch.tensor([label for labels in trainer.gold for label in labels])
    expected = functional.cross_entropy(forward(trainer.model, trainer.windows).logits, gold, label_smoothing=0.2)
    torch.testing.assert_close(trainer.backward(trainer.own_part(range(5))), expected.detach())


def test_under_a_fixed_count_an_aspect_weighs_the_same_in_any_batch(parts):
    def gap(count):
        trainer = Trainer(parts.model("gdd", dropout=0), sample()[:7], [], TrainConfig(loss_count=count), 0)
        return gradient(trainer, [0]) + gradient(trainer, range(1, 7)) - gradient(trainer, range(7))

    assert gap("fixed").abs().max() < 1e-5 and gap("batch").abs().max() > 1e-2


@pytest.mark.parametrize("dev", [8, 0])
def test_a_nan_loss_is_named(parts, dev):
    trainer = Trainer(parts.model("gdd"), sample()[:64], sample()[:dev], TrainConfig(learning_rate=1e30), 0)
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
