"""The training loop of every model. It uses DDP whenever there is a process group of several workers."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from absa_ray.config import digest
from absa_ray.data.records import Sentence
from absa_ray.evaluation.metrics import split_scores
from absa_ray.inference.devices import autocast, choose_precision
from absa_ray.models.base import IGNORED, LossTerm, Model, to_device
from absa_ray.models.prefetch import prefetch
from absa_ray.models.private_ops import lerp_each
from absa_ray.run_config import TrainConfig
from absa_ray.tasks import TASKS, SplitOutput
from absa_ray.text.windows import Window
from absa_ray.training.batching import training_batches
from absa_ray.training.mix import as_taught, epoch_windows
from absa_ray.training.optimizer import make_optimizer, share_of_peak
from absa_ray.training.ranks import all_gather, all_sum, rank_and_workers
from absa_ray.training.working_copies import WorkingCopies

#: Raise it with any change, here or in code that the models share, that alters what a run learns.
#: A change only in rounding or in dropout's random draws does not count: those differ between machines too.
VERSION = 1


class Diverged(ArithmeticError):
    """The loss or the outputs became NaN. Another attempt with the same settings would fail too."""


#: `epoch`, `loss`, `seconds`, and for each of the task's metrics a score such as `dev_macro_f1`, or None.
Epoch = dict[str, Any]


class _Part(NamedTuple):
    """One worker's part of a batch, on the host."""

    batch: Sequence[int]  # the indices of the whole batch's windows
    own: Sequence[int]  # the indices of this worker's windows
    active: float  # 1, or 0 if the batch has no window for this worker, so that `own` is only a placeholder
    inputs: Any
    gold: Tensor


def _smoothing(logits: Tensor, gold: Tensor, smoothing: float) -> Tensor:
    """Return what label smoothing adds to cross-entropy. As a term of its own, it works with any model's loss."""
    known = gold != IGNORED
    gold_logits = logits.gather(1, (gold * known)[:, None]).squeeze(1)
    return smoothing * ((gold_logits * known).sum() - (logits.mean(1) * known).sum())


def _distillation(logits: Tensor, gold: Tensor, teacher: Tensor) -> Tensor:
    """Return what to add to cross-entropy on a pseudo-label to get cross-entropy on the `teacher` probabilities."""
    gold_logits = logits.gather(1, gold.clamp(min=0)[:, None]).squeeze(1)
    return (gold_logits * teacher.sum(1)).sum() - (logits * teacher).sum()


def _teacher_probabilities(window: Window, labels: Sequence[str]) -> np.ndarray:
    """Return [targets, labels], all 0 for a window with gold labels."""
    if not window.scores:
        return np.zeros((len(window.targets), len(labels)), np.float32)
    return np.array(window.scores, np.float32)[:, [window.label_set.names.index(label) for label in labels]]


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
        self.task = TASKS[model.task]
        self.rank, self.workers = rank_and_workers()
        self.network: nn.Module = model
        if self.workers > 1:
            self.network = nn.parallel.DistributedDataParallel(
                model, broadcast_buffers=False, gradient_as_bucket_view=True
            )

        self.windows = [as_taught(window, config) for window in self.task.windows(train, model.per_sentence)]
        self.features = [model.featurize(window) for window in self.windows]
        self.gold = [[model.labels.index(one) if one else IGNORED for one in window.labels] for window in self.windows]
        self.sizes = list(map(self.task.weight, self.windows))
        self.has_pseudo_labels = any(window.scores is not None for window in self.windows)
        first, last = (len(dev) * rank // self.workers for rank in (self.rank, self.rank + 1))
        self._evaluate_own_dev = self.task.evaluator(model, dev[first:last])

        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.optimizer = make_optimizer(self.weights, model.pretrained_names, config, inherited=bool(model.inherited))
        self.steps_per_epoch = math.ceil(len(members := self._epoch_windows(1)) / config.batch_size)
        self.mean_size = sum(self.sizes[at] for at in members) / max(self.steps_per_epoch, 1)
        self.history: list[Epoch] = []
        self._best_output: SplitOutput | None = None  # on dev; a checkpoint does not hold it
        self.best_weights: dict[str, Tensor] = {}
        self.averaged = [weight.detach().clone() for weight in self.weights.values()] if config.average else []
        self.parent_weights = {
            name: old for name, old in model.inherited.items() if name in self.weights and config.parent_share
        }

    def evaluate_dev(self) -> SplitOutput:
        """Run the model on the dev split. Every worker must call it: each does a part, and all get the whole."""
        parts = all_gather(self._evaluate_own_dev())
        extracted = [sentence for part in parts for sentence in part.extracted]
        return SplitOutput(np.concatenate([part.logits for part in parts]), extracted)

    def best_dev_output(self) -> SplitOutput:
        """Return the saved weights' output on dev. Every worker must call it, after `restore_best`."""
        return self._best_output or self.evaluate_dev()

    def _epoch_windows(self, epoch: int) -> list[int]:
        return epoch_windows(self.windows, self.config, epoch, self.seed)

    @property
    def _chooses_on_dev(self) -> bool:
        return self.config.keep == "best" and bool(self.dev)

    @property
    def _keeps_the_latest(self) -> bool:
        """Whether the latest weights are the ones to save. If so, `best_weights` stays empty."""
        return not (self._chooses_on_dev or self.averaged or self.parent_weights)

    @property
    def best(self) -> Epoch:
        """The epoch whose weights are saved."""
        if not self._chooses_on_dev:
            return self.history[-1]
        return max(self.history, key=lambda epoch: self.objective(epoch) or 0)

    def objective(self, epoch: Epoch) -> float:
        score: float = epoch[f"dev_{self.task.objective.key}"]
        return score

    @property
    def done(self) -> bool:
        epochs = len(self.history)
        return epochs > 0 and (epochs >= self.config.epochs or epochs - self.best["epoch"] >= self.config.patience)

    def run_epoch(self) -> Epoch:
        started = time.perf_counter()
        return self.end_epoch(self.train_epoch(len(self.history) + 1), started)

    def end_epoch(self, loss: float, started: float) -> Epoch:
        """Score the epoch that began at the `time.perf_counter()` of `started`, and add it to the history."""
        with self._saved_weights():
            return self._score_epoch(len(self.history) + 1, loss, started)

    def _score_epoch(self, number: int, loss: float, started: float) -> Epoch:
        output = self.evaluate_dev()
        values = output.logits if self.dev else np.array([weight.sum().item() for weight in self.weights.values()])
        if not (math.isfinite(loss) and np.isfinite(values).all()):
            raise Diverged(f"the loss or the outputs became NaN in epoch {number}; lower the learning rate")
        dev = split_scores(self.dev, self.task.predictions(self.dev, output, self.model.labels)) if self.dev else None
        scores = {f"dev_{metric.key}": metric.read(dev) for metric in self.task.metrics}
        epoch = {"epoch": number, "loss": loss, **scores, "seconds": time.perf_counter() - started}
        self.history.append(epoch)
        self._best_output = output if self.best is epoch else self._best_output
        if self.best is epoch and not self._keeps_the_latest:
            self.best_weights = {}  # never two copies at once
            self.best_weights = {name: value.detach().to("cpu", copy=True) for name, value in self.weights.items()}
        return epoch

    def train_epoch(self, number: int) -> float:
        """Return the mean loss."""
        *_, total = self.steps(number, batches := self.batches(number))
        return float(all_sum(total)) / len(batches)

    def batches(self, epoch: int) -> list[list[int]]:
        """Return an epoch's batches, as indices of windows."""
        members = self._epoch_windows(epoch)
        lengths = [len(self.windows[at].words) for at in members]
        batches = training_batches(lengths, self.config.batch_size, f"{self.seed} {epoch}")
        return [[members[at] for at in batch] for batch in batches]

    def steps(self, epoch: int, batches: Sequence[Sequence[int]]) -> Iterator[Tensor]:
        """Take a step for each batch, and after each yield this worker's sum of losses so far.

        The seed and `epoch` fix the dropout, as they fix the batches, so a resumed run repeats them.
        """
        torch.manual_seed(int(digest([self.seed, epoch, self.rank]), 16))
        total = torch.zeros((), device=self.device)
        copies = self._working_copies()
        for step, part in enumerate(prefetch(self.own_part, batches, self.device), (epoch - 1) * self.steps_per_epoch):
            for group in self.optimizer.param_groups:
                group["lr"] = group["peak"] * share_of_peak(self.config, step, self.steps_per_epoch)
            total += self.backward(part, copies)
            if copies:
                copies.step(self.optimizer, self.config.clip)
            else:
                if self.config.clip:
                    nn.utils.clip_grad_norm_(self.weights.values(), self.config.clip)
                self.optimizer.step()
            if self.config.average:  # early steps move the average further, so that it forgets the initial weights
                latest = [weight.detach() for weight in self.weights.values()]
                lerp_each(self.averaged, latest, max(1 - self.config.average, 9 / (step + 9)))
            yield total

    def _working_copies(self) -> WorkingCopies | None:
        """Return bfloat16 working copies where they help. Several workers get none: DDP would miss their gradients."""
        suits = self.precision == "bfloat16" and self.device.type == "cpu" and self.workers == 1
        return WorkingCopies(self.model) if suits and self.model.allows_working_copies else None

    def own_part(self, batch: Sequence[int]) -> _Part:
        own = batch[self.rank :: self.workers]
        active = float(bool(own))  # a worker with no window must still run a backward pass, or DDP would wait for it
        own = own or batch[:1]
        gold = torch.tensor([label for at in own for label in self.gold[at]], dtype=torch.long)
        return _Part(batch, own, active, self.model.collate([self.features[at] for at in own]), gold)

    def backward(self, part: _Part, copies: WorkingCopies | None = None) -> Tensor:
        """Give every worker the gradient of the whole batch's loss. Return this worker's part of the loss."""
        batch, own, active = part.batch, part.own, part.active
        inputs, gold = to_device((part.inputs, part.gold), self.device)
        self.optimizer.zero_grad()
        if not self.network.training or not self.model.training:
            self.network.train()
        with autocast(self.precision, self.device):
            output = (copies or self.network)(inputs)
        terms = self.model.loss(output, gold, [self.windows[at] for at in own])
        size = sum(self.sizes[at] for at in own)
        if self.has_pseudo_labels:
            soft = torch.from_numpy(
                np.concatenate([_teacher_probabilities(self.windows[at], self.model.labels) for at in own])
            )
            terms = [*terms, LossTerm(_distillation(output.logits.float(), gold, to_device(soft, self.device)), size)]
        if smoothing := self.config.label_smoothing:
            terms = [*terms, LossTerm(_smoothing(output.logits.float(), gold, smoothing), size)]
        counts = all_sum(to_device(torch.tensor([active * t.count for t in terms]), self.device))
        loss = active * (torch.stack([term.total for term in terms]) / counts).sum()
        if self.config.loss_count == "fixed":  # otherwise an aspect weighs less in a batch that holds more of them
            loss = loss * (sum(self.sizes[at] for at in batch) / self.mean_size)
        (loss * self.workers).backward()  # undo DDP's mean over workers: `counts` already covers them all
        return loss.detach()

    def restore_best(self) -> None:
        """End the training: load the best weights, and free the optimizer's memory for saving the model."""
        self.model.load_state_dict(self.best_weights, strict=False)
        self.optimizer.zero_grad()
        self.optimizer.state.clear()
        with torch.no_grad():
            self.model.eval().finish(self.windows)

    def state(self) -> dict[str, Any]:
        """Return a checkpoint. Frozen weights and tables are left out, since the assets have them."""
        latest = {name: value.detach() for name, value in self.weights.items()}
        unmixed = not (self.averaged or self.parent_weights)
        return {
            "weights": latest,
            "best_weights": latest if self.best is self.history[-1] and unmixed else self.best_weights,
            "optimizer": self.optimizer.state_dict(),
            "history": self.history,
            "averaged": self.averaged,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["weights"], strict=False)
        self.optimizer.load_state_dict(state["optimizer"])
        self.best_weights, self.history = {} if self._keeps_the_latest else state["best_weights"], state["history"]
        self.averaged = [average.to(self.device) for average in state["averaged"]]

    @contextmanager
    def _saved_weights(self) -> Iterator[None]:
        """Swap in the weights to score and save: averaged if `average` is set, and mixed with any parent's weights."""
        weights = {name: weight.detach() for name, weight in self.weights.items()}
        latest = [weight.clone() for weight in weights.values()] if self.averaged or self.parent_weights else []
        for weight, average in zip(weights.values(), self.averaged):
            weight.copy_(average)
        for name, old in self.parent_weights.items():
            weights[name] += self.config.parent_share * (old.to(self.device) - weights[name]).nan_to_num()
        yield
        for weight, value in zip(weights.values(), latest):
            weight.copy_(value)
