"""Copies of a run's curves and scores for TensorBoard and MLflow."""

import logging
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from absa_ray.config import digest
from absa_ray.errors import UserError
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.io.storage import Folder

log = logging.getLogger(__name__)


def _curves(epoch: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in epoch.items() if name.startswith(("loss", "dev_")) and value is not None}


def write_tensorboard(out: Folder, record: RunRecord) -> None:
    """Write the run's whole event file again, since an object store cannot append."""
    from tensorboardX import SummaryWriter

    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as writer:
            for step, epoch in enumerate(record.progress.history, 1):
                for name, value in _curves(epoch).items():
                    writer.add_scalar(name, value, step)
        content = next(Path(scratch).iterdir()).read_bytes()
    (out / "tensorboard" / record.run.id).write("events.out.tfevents.0.absa-ray", content)


class MLflow:
    def __init__(self, uri: str, experiment: str) -> None:
        if find_spec("mlflow") is None:
            raise UserError("The setting mlflow needs MLflow. Run: pip install mlflow-skinny")
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        self._error = MlflowException
        try:
            self.client = MlflowClient(uri)
            known = self.client.get_experiment_by_name(experiment)
            self.experiment = known.experiment_id if known else self.client.create_experiment(experiment)
        except MlflowException as error:
            raise UserError(f"MLflow cannot use the tracking URI in the setting mlflow: {str(error)[:300]}") from None

    def log(self, record: RunRecord) -> None:
        """Copy a run to MLflow. Logging it again, as when a winner gains test scores, updates the same MLflow run."""
        try:
            self._log(record)
        except self._error as error:
            log.warning("%s could not be logged to MLflow: %s", record.spec.title, error)

    def _log(self, record: RunRecord) -> None:
        client, spec, result = self.client, record.spec, record.result
        key = digest(str(record.run.folder))
        known = client.search_runs([self.experiment], f"tags.absa_ray_run = '{key}'")
        run = known[0] if known else client.create_run(self.experiment, tags={"absa_ray_run": key}, run_name=spec.title)
        id = run.info.run_id
        for section, values in (spec.config | {"data": spec.data}).items():
            for name, value in values.items() if isinstance(values, dict) else [("", values)]:
                client.log_param(id, f"{section}.{name}".rstrip("."), value)
        logged = len(client.get_metric_history(id, "epoch_loss"))
        for step, epoch in enumerate(record.progress.history[logged:], logged + 1):
            for name, value in _curves(epoch).items():
                client.log_metric(id, f"epoch_{name}", value, step=step)
        for split, scores in record.scores.items():
            for metric in record.task.metrics:
                if (score := metric.read(scores)) is not None:
                    client.log_metric(id, f"{split}_{metric.key}", score)
        status = {"finished": "FINISHED", "pruned": "KILLED"}.get(result.status if result else "", "FAILED")
        client.set_terminated(id, status)
