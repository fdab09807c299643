"""What each Ray Train worker does: one run after another, until the dispatcher has none left."""

import gc
import re
import traceback
from typing import Any

import ray
import ray.train.torch

from absa_ray.errors import UserError
from absa_ray.experiments.folder import ExperimentFolder, Result, Run
from absa_ray.storage import open_folder

_LOST_PEER = re.compile(r"gloo|nccl|Dist\w*Error|Connection (closed|reset)", re.IGNORECASE)


def work(job: dict[str, Any]) -> None:
    import torch

    from absa_ray.experiments.run import from_all_workers
    from absa_ray.inference.devices import keep_freed_memory

    torch.set_num_threads(job["cpus"])
    keep_freed_memory()
    folder, leads = ExperimentFolder(open_folder(job["out"])), ray.train.get_context().get_world_rank() == 0

    def next_run() -> str | None:
        while id := ray.get(job["dispatcher"].take.remote(job["group"], ray.util.get_current_placement_group())):
            if folder.run(id).result() is None:  # or it ended just before its last group was lost
                return str(id)
        return None

    while id := from_all_workers(next_run() if leads else None)[0]:
        _execute(folder, folder.run(id), job, leads=leads)
        gc.collect()
        torch.cuda.empty_cache()


def _execute(folder: ExperimentFolder, run: Run, job: dict[str, Any], *, leads: bool) -> None:
    from absa_ray.experiments.run import Job, Pruned
    from absa_ray.training.loop import Diverged

    def report(metrics: dict[str, Any]) -> None:
        if leads:
            ray.get(job["dispatcher"].report.remote(run.id, metrics))

    device, alone = ray.train.torch.get_device(), ray.train.get_context().get_world_size() == 1
    try:
        node = ray.get_runtime_context().get_node_id()
        Job(folder, run.id, device, report=report, deadline=job["deadline"], node=node).execute()
    except Pruned:
        pass
    except Exception as error:
        cause = str(error) if isinstance(error, UserError | Diverged) else f"{type(error).__name__}: {error}"
        if not alone and isinstance(error, RuntimeError) and _LOST_PEER.search(cause):
            raise
        run.save(Result(status="failed", cause=cause, final=isinstance(error, Diverged)))
        run.folder.write("error.txt", traceback.format_exc().encode())
        # Fresh workers take over where peers are left waiting or a GPU may be spoilt. Divergence strikes all at once.
        if not isinstance(error, Diverged) and (not alone or device.type == "cuda"):
            raise
