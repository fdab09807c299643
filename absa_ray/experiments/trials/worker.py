"""What a worker does with a run, alone or as one rank of several: carry it out, and record why it failed."""

import re
import socket
import traceback
from collections.abc import Generator
from dataclasses import dataclass

import ray
import torch

from absa_ray.cluster.resources import Allocation
from absa_ray.errors import UserError
from absa_ray.experiments.run.training_run import Report, TrainingRun
from absa_ray.experiments.store.folder import SPEC, ExperimentFolder, Result
from absa_ray.inference.devices import keep_few_kernels, keep_freed_memory, open_device
from absa_ray.io.storage import open_folder
from absa_ray.training.loop import Diverged
from absa_ray.training.ranks import all_gather

_LOST_PEER = re.compile(r"gloo|nccl|Dist\w*Error|Connection (closed|reset)", re.IGNORECASE)


@dataclass(frozen=True)
class Assignment:
    """What all the runs of a command share."""

    out: str
    allocation: Allocation
    deadline: float | None


def work(assignment: Assignment, id: str, device: torch.device | None = None) -> Generator[Report, None, None]:
    """Yield `started` and then the run's reports, or only `unseen`, naming a node that cannot see the folder."""
    allocation, folder = assignment.allocation, ExperimentFolder(open_folder(assignment.out))
    torch.set_num_threads(allocation.cpus)
    keep_freed_memory()
    keep_few_kernels(training=True)
    run, distributed = folder.run(id), allocation.workers > 1
    if hosts := list(filter(None, all_gather(None if run.folder.has(SPEC) else socket.gethostname()))):
        yield {"unseen": hosts[0]}
        return
    if any(all_gather(run.has_result())):  # the run had just ended when a worker was lost
        return
    yield {"started": True}
    try:
        device = device or open_device("cuda" if allocation.gpus else "cpu")
        node = ray.get_runtime_context().get_node_id()
        yield from TrainingRun(folder, id, device, deadline=assignment.deadline, node=node).reports()
    except Exception as error:
        cause = str(error) if isinstance(error, UserError | Diverged) else f"{type(error).__name__}: {error}"
        if distributed and isinstance(error, RuntimeError) and _LOST_PEER.search(cause):
            raise
        run.save(Result(status="failed", cause=cause, final=isinstance(error, Diverged)))
        run.folder.write("error.txt", traceback.format_exc().encode())
        # Raising makes Tune start fresh processes. That is needed if other ranks are left waiting or the GPU may be in
        # a bad state, and a diverged loss causes neither.
        if not isinstance(error, Diverged) and (distributed or allocation.gpus):
            raise
