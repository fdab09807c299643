"""What a Ray of our own offers, listens on and calls."""

import sys

import psutil
import pytest
import torch

from tests.processes import STRACE, Command, addresses_outside, needed_program

_BESIDE_A_GPU = """
import ray
from ray._private.accelerators import NvidiaGPUAcceleratorManager as nvidia
from absa_ray.cluster.connection import connect
nvidia.get_current_node_num_accelerators = staticmethod(lambda: 1)
with connect():
    print("GPUs:", ray.cluster_resources().get("GPU", 0))
"""


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_use_is_not_offered():
    assert "GPUs: 0" in Command("-c", _BESIDE_A_GPU).finish()


def test_ddp_listens_on_loopback_and_calls_nothing_outside(parts, tmp_path):
    experiment = parts.experiment("dmmn", train={"epochs": 4, "patience": 4})
    train = sys.executable, "-m", "absa_ray", "train", experiment, "--workers", 2, "--out", tmp_path / "run"
    with Command(*STRACE, tmp_path / "calls", *train, program=needed_program("strace")) as command:
        command.until("epoch 1,")
        family = {process.pid for process in command.family()}
        sockets = [item for item in psutil.net_connections() if item.pid in family and item.status == "LISTEN"]
        assert "workers 2" in command.finish()
    assert {item.laddr.ip.removeprefix("::ffff:") for item in sockets} == {"127.0.0.1"}
    assert addresses_outside(tmp_path / "calls") == []
