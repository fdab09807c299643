import threading

import pytest
import torch

from absa_ray.models.prefetch import prefetch
from absa_ray.tasks.forward import prediction_batches
from tests.tiny import sample, windows_of

GPU = torch.device("cuda")  # only its kind is read


@pytest.mark.parametrize("count", [0, 1, 4])
def test_the_next_batch_is_made_while_this_one_is_used_and_no_further_one(count):
    made = [threading.Event() for _ in range(count)]

    def make(at):
        made[at].set()
        return at

    used = []
    for at in prefetch(make, range(count), GPU):
        assert all(one.wait(60) for one in made[: at + 2]) and not any(one.is_set() for one in made[at + 2 :])
        used.append(at)
    assert used == list(range(count))


def test_an_error_comes_in_its_batchs_turn():
    batches = prefetch(lambda at: 1 / at, [1, 0], GPU)
    assert next(batches) == 1
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_a_gpu_gets_the_same_windows_in_far_fewer_batches():
    windows = windows_of(sample())
    small, large = (prediction_batches(windows, device) for device in (torch.device("cpu"), GPU))
    assert len(small) > 3 * len(large) and sorted(at for batch in large for at in batch) == list(range(len(windows)))
