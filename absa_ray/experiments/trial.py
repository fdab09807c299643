"""A Tune trial is a driver that holds no CPU and starts one Ray Train run."""

import os
import re
import traceback
from typing import Any

import ray
import ray.train
import ray.train.torch
import ray.tune
from ray.tune.integration.ray_train import TuneReportCallback
from ray.util.placement_group import PlacementGroup

from absa_ray.errors import UserError
from absa_ray.experiments.ledger import Ledger, Result
from absa_ray.storage import Folder, open_folder

_RESTARTS = 5  # after lost workers or nodes; an error in the run itself is recorded and not retried
_LOST_PEER = re.compile(r"gloo|nccl|Dist\w*Error|Connection (closed|reset)", re.IGNORECASE)


class _Trainer(ray.train.torch.TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Leave out two that each start a process, costing seconds a trial, for what is not used here.

        One serves Ray Data. The other frees the workers' resources after a killed driver, and only where the
        dashboard runs; here pruned runs end by themselves, and `release` covers a crash.
        """
        callbacks = super()._create_default_callbacks()  # type: ignore[misc, unused-ignore]
        unused = ("DatasetsCallback", "PlacementGroupCleanerCallback")
        return [callback for callback in callbacks if type(callback).__name__ not in unused]


def release(out: Folder, run: str) -> None:
    """Free the resources of a run whose driver or controller died."""
    if (out / "ray").has(f"{run}.group"):
        group = ray.PlacementGroupID((out / "ray").read(f"{run}.group"))
        ray.util.remove_placement_group(PlacementGroup(group))


def drive(sample: dict[str, Any], *, job: dict[str, Any]) -> None:
    """`job` is the same for all trials: out, workers, cpus, gpus and deadline."""
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")  # reports wait for this poll
    os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    os.environ.setdefault("RAY_TRAIN_METRICS_ENABLED", "0")
    out = open_folder(job["out"])
    run = Ledger(out).run(sample["run"])
    trainer = _Trainer(
        work,
        train_loop_config=job | {"run": run.id},
        torch_config=ray.train.torch.TorchConfig(backend="nccl" if job["gpus"] else "gloo"),
        scaling_config=ray.train.ScalingConfig(
            num_workers=job["workers"],
            use_gpu=bool(job["gpus"]),
            resources_per_worker={"CPU": job["cpus"]} | ({"GPU": job["gpus"]} if job["gpus"] else {}),
        ),
        run_config=ray.train.RunConfig(
            storage_path=(out / "ray").location,
            name=f"{run.id}-{ray.tune.get_context().get_trial_id()}",
            callbacks=[TuneReportCallback()],
            failure_config=ray.train.FailureConfig(max_failures=_RESTARTS, controller_failure_limit=-1),
        ),
    )
    try:
        trainer.fit()
    except ray.train.TrainingFailedError as error:
        if run.result() is None:
            run.save(Result(status="failed", cause=str(error).strip().splitlines()[-1], final=False))


def work(job: dict[str, Any]) -> None:
    import torch

    from absa_ray.experiments.job import Job, Pruned
    from absa_ray.training.devices import keep_freed_memory, open_device
    from absa_ray.training.loop import Diverged

    ledger = Ledger(open_folder(job["out"]))
    run = ledger.run(job["run"])
    if ray.train.get_context().get_world_rank() == 0 and (group := ray.util.get_current_placement_group()):
        (ledger.out / "ray").write(f"{run.id}.group", group.id.binary())
    if run.result():  # restarted to free the peers of a worker that has recorded an error
        return
    torch.set_num_threads(job["cpus"])
    keep_freed_memory()
    try:
        Job(
            ledger,
            run.id,
            open_device(str(ray.train.torch.get_device())),
            report=ray.train.report,
            deadline=job["deadline"],
            node=ray.get_runtime_context().get_node_id(),
        ).execute()
    except Pruned:
        pass
    except Exception as error:
        cause = str(error) if isinstance(error, UserError | Diverged) else f"{type(error).__name__}: {error}"
        if job["workers"] > 1 and isinstance(error, RuntimeError) and _LOST_PEER.search(cause):
            raise
        run.save(Result(status="failed", cause=cause, final=isinstance(error, Diverged)))
        run.folder.write("error.txt", traceback.format_exc().encode())
        if job["workers"] > 1 and not isinstance(error, Diverged):  # only divergence strikes all at once
            raise
