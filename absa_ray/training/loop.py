"""The one training loop. It uses DDP whenever a process group of several workers is up."""

import math
import time
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor, distributed, nn

from absa_ray.config import digest
from absa_ray.data.records import Sentence
from absa_ray.inference.devices import autocast, choose_precision
from absa_ray.inference.forward import FeaturizedSentences
from absa_ray.models.base import LossTerm, Model, to_device
from absa_ray.models.private_ops import lerp_each
from absa_ray.run_config import TrainConfig
from absa_ray.syntax.windows import windows
from absa_ray.training.batching import training_batches
from absa_ray.training.metrics import Predictions, headline
from absa_ray.training.optimizer import make_optimizer, share_of_peak

#: Raise it with any change, here or in code that the models share, that alters what a run learns.
VERSION = 1


class Diverged(ArithmeticError):
    pass


class Epoch(TypedDict):
    epoch: int
    loss: float
    dev_accuracy: float | None  # None without a dev split
    dev_macro_f1: float | None
    seconds: float


def _smoothing_term(logits: Tensor, gold: Tensor, smoothing: float) -> LossTerm:
    """What label smoothing adds to cross-entropy. As a term of its own, it serves any model's loss."""
    return LossTerm(smoothing * (logits.gather(1, gold[:, None]).sum() - logits.mean(1).sum()), len(gold))


class Trainer:
    def __init__(
        self,
        model: Model[Any, Any, Any],
        train: Sequence[Sentence],
        dev: Sequence[Sentence],
        config: TrainConfig,
        seed: int,
    ) -> None:
        self.model, self.config, self.seed, self.train, self.dev = model, config, seed, train, dev
        self.device = model.device
        self.precision = choose_precision(config.precision, self.device)
        self.rank, self.workers = 0, 1
        self.network: nn.Module = model
        if distributed.is_initialized() and distributed.get_world_size() > 1:
            self.rank, self.workers = distributed.get_rank(), distributed.get_world_size()
            self.network = nn.parallel.DistributedDataParallel(
                model, broadcast_buffers=False, gradient_as_bucket_view=True
            )

        self.windows = [window for sentence in train for window in windows(sentence)]
        self.features = [model.featurize(window) for window in self.windows]
        self.gold = [[model.labels.index(label or "") for label in window.labels] for window in self.windows]
        self.featurized_dev = FeaturizedSentences(model, dev)

        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.optimizer = make_optimizer(self.weights, model.pretrained_names, config)
        self.steps_per_epoch = math.ceil(len(self.windows) / config.batch_size)
        self.mean_aspects = sum(map(len, self.gold)) / max(self.steps_per_epoch, 1)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self.averaged = [weight.detach().clone() for weight in self.weights.values()] if config.average else []

    @property
    def best(self) -> Epoch:
        """The epoch that is kept."""
        if self.config.keep == "last" or not self.dev:
            return self.history[-1]
        return max(self.history, key=lambda epoch: epoch["dev_macro_f1"] or 0)

    @property
    def done(self) -> bool:
        epochs = len(self.history)
        return epochs > 0 and (epochs >= self.config.epochs or epochs - self.best["epoch"] >= self.config.patience)

    def run_epoch(self) -> Epoch:
        started, number = time.perf_counter(), len(self.history) + 1
        loss = self.train_epoch(number)
        self._swap_in_average()
        logits = self.dev_logits()
        outputs = logits if self.dev else np.array([weight.sum().item() for weight in self.weights.values()])
        if not (math.isfinite(loss) and np.isfinite(outputs).all()):
            raise Diverged(f"the loss or the outputs became NaN in epoch {number}; lower the learning rate")
        dev = headline(Predictions.of(self.dev, logits, self.model.labels).confusion()) if self.dev else {}
        epoch = Epoch(
            epoch=number,
            loss=loss,
            dev_accuracy=dev.get("accuracy"),
            dev_macro_f1=dev.get("macro_f1"),
            seconds=time.perf_counter() - started,
        )
        self.history.append(epoch)
        if self.best is epoch:
            self.best_weights = {name: value.detach().to("cpu", copy=True) for name, value in self.weights.items()}
        self._swap_in_average()  # and out again
        return epoch

    def train_epoch(self, number: int) -> float:
        """Order, dropout and learning rate follow from the seed and `number`, so a resumed run repeats them."""
        torch.manual_seed(int(digest([self.seed, number, self.rank]), 16))
        lengths = [len(window.words) for window in self.windows]
        batches = training_batches(lengths, self.config.batch_size, f"{self.seed} {number}")
        total = torch.zeros((), device=self.device)
        for step, batch in enumerate(batches, (number - 1) * self.steps_per_epoch):
            for group in self.optimizer.param_groups:
                group["lr"] = group["peak"] * share_of_peak(self.config, step, self.steps_per_epoch)
            total += self.backward(batch)
            if self.config.clip:
                nn.utils.clip_grad_norm_(self.weights.values(), self.config.clip)
            self.optimizer.step()
            if self.config.average:
                latest = [weight.detach() for weight in self.weights.values()]
                lerp_each(self.averaged, latest, max(1 - self.config.average, 9 / (step + 9)))
        return float(self._sum_over_workers(total)) / len(batches)

    def backward(self, batch: Sequence[int]) -> Tensor:
        """Leave the gradient of the whole batch's loss on every worker. Returns this worker's part of the loss."""
        own = batch[self.rank :: self.workers]
        share = float(bool(own))  # a worker with nothing to do must still take part
        own = own or batch[:1]
        inputs = to_device(self.model.collate([self.features[at] for at in own]), self.device)
        gold = to_device(torch.tensor([label for at in own for label in self.gold[at]]), self.device)
        self.optimizer.zero_grad()
        if not self.network.training or not self.model.training:
            self.network.train()
        with autocast(self.precision, self.device):
            output = self.network(inputs)
        terms = self.model.loss(output, gold, [self.windows[at] for at in own])
        if smoothing := self.config.label_smoothing:
            terms = [*terms, _smoothing_term(output.logits.float(), gold, smoothing)]
        counts = self._sum_over_workers(to_device(torch.tensor([share * t.count for t in terms]), self.device))
        loss = share * (torch.stack([term.total for term in terms]) / counts).sum()
        if self.config.loss_count == "fixed":  # or an aspect weighs less among long sentences, which hold more
            loss = loss * (sum(len(self.gold[at]) for at in batch) / self.mean_aspects)
        (loss * self.workers).backward()  # DDP averages over workers; the counts have done that already
        return loss.detach()

    def dev_logits(self) -> np.ndarray:
        logits = torch.from_numpy(self.featurized_dev.predict(rank=self.rank, workers=self.workers).logits)
        return (self._sum_over_workers(logits.to(self.device)).cpu() if self.dev else logits).numpy()

    def restore_best(self) -> None:
        self.model.load_state_dict(self.best_weights, strict=False)

    def state(self) -> dict[str, Any]:
        """Frozen weights and tables are left out: they come from the assets again."""
        latest = {name: value.detach() for name, value in self.weights.items()}
        return {
            "weights": latest,
            "best_weights": latest if self.best is self.history[-1] and not self.averaged else self.best_weights,
            "optimizer": self.optimizer.state_dict(),
            "history": self.history,
            "averaged": self.averaged,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["weights"], strict=False)
        self.optimizer.load_state_dict(state["optimizer"])
        self.best_weights, self.history = state["best_weights"], state["history"]
        self.averaged = [average.to(self.device) for average in state["averaged"]]

    @torch.no_grad()
    def _swap_in_average(self) -> None:
        for average, weight in zip(self.averaged, self.weights.values()):
            latest = weight.clone()
            weight.copy_(average)
            average.copy_(latest)

    def _sum_over_workers(self, values: Tensor) -> Tensor:
        if self.workers > 1:
            distributed.all_reduce(values)
        return values
