"""A run of several workers: a TorchTrainer inside its trial, which gets the reports of rank 0."""

import os
import uuid
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer, get_device
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from absa_ray.cluster.loopback import torch_config
from absa_ray.experiments.run.training_run import Report
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.experiments.trials.mailbox import Mailbox
from absa_ray.experiments.trials.worker import Assignment, work
from absa_ray.io.storage import open_folder
from absa_ray.training.ranks import all_gather


def _train_loop(config: dict[str, Any]) -> None:
    rank = ray.train.get_context().get_world_rank()
    for report in work(config["assignment"], config["run"], get_device()):
        if "started" in report:
            report["reserved"] = ray.util.get_current_placement_group()
        if not all_gather(rank == 0 and ray.get(config["mailbox"].report.remote(report)))[0]:
            return


def work_with_ddp(assignment: Assignment, run: str) -> Generator[Report, None, None]:
    """Yield rank 0's reports. Closing the generator ends the workers. A lost worker raises, and Tune starts again."""
    if ExperimentFolder(open_folder(assignment.out)).run(run).has_result():  # such as an error that would only repeat
        return
    os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    os.environ.setdefault("RAY_TRAIN_METRICS_ENABLED", "0")
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    mailbox: Any = ray.remote(Mailbox).options(num_cpus=0, scheduling_strategy=here).remote()
    allocation = assignment.allocation
    trainer = TorchTrainer(
        _train_loop,
        train_loop_config={"assignment": assignment, "run": run, "mailbox": mailbox},
        torch_config=torch_config("nccl" if allocation.gpus else "gloo"),
        scaling_config=ray.train.ScalingConfig(
            num_workers=allocation.workers, use_gpu=bool(allocation.gpus), resources_per_worker=allocation.per_worker
        ),
        run_config=ray.train.RunConfig(
            storage_path=(open_folder(assignment.out) / "ray").location,
            name=uuid.uuid4().hex,
            # Otherwise Ray Train waits for a preempted node by itself, silently and without a limit.
            failure_config=ray.train.FailureConfig(max_preemption_failures=0),  # type: ignore[call-arg]
        ),
    )
    try:
        with ThreadPoolExecutor(1) as thread:
            fitted = thread.submit(trainer.fit)
            fitted.add_done_callback(lambda _: mailbox.report.remote(None))
            while (report := ray.get(mailbox.receive.remote())) is not None:
                proceed = False
                try:
                    yield report
                    proceed = True
                finally:
                    mailbox.reply.remote(proceed)
            fitted.result()
    finally:
        ray.kill(mailbox)
