"""`best/`: the bundle of the run that leads on dev. Every other run's weights are deleted."""

import logging
from contextlib import suppress
from dataclasses import replace

from absa_ray.errors import UserError
from absa_ray.experiments.folder import RunRecord, leader
from absa_ray.experiments.identity import made_by_this_code
from absa_ray.experiments.launch import PlannedRun, launch_in_order
from absa_ray.experiments.session import Session
from absa_ray.inference.bundle import StoredBundle, read_bundle
from absa_ray.inference.predictor import Predictor
from absa_ray.run_config import RunConfig
from absa_ray.storage import Folder
from absa_ray.training.evaluation import predict_labelled
from absa_ray.training.metrics import scores

log = logging.getLogger(__name__)


def bundle_of(record: RunRecord, folder: Folder) -> StoredBundle:
    bundle = read_bundle(folder)
    if bundle.manifest.run != record.run.id:
        raise UserError(f"{folder} holds the model of another run.")
    return bundle


def publish(session: Session, runs: int) -> None:
    """A leader whose weights are lost is trained again, with the threads of one in `runs`."""
    session.records, trained_again = session.folder.records(), set()
    while record := leader(session.plan, session.records):
        try:
            _make_best(session, record)
            break
        except _NoWeights as fault:
            if record.run.id in trained_again or not made_by_this_code(record):
                return  # the command's last lines name it
            log.warning("%s Training the best run, %s, again.", fault, record.spec.title)
        trained_again.add(record.run.id)
        spec = record.spec
        dataset = next(item for item in session.datasets if item.fingerprint == spec.data["fingerprint"])
        again = PlannedRun(spec.title, RunConfig.parse(spec.config, spec.title), dataset, spec.sample)
        launch_in_order(session, {record.run.id: again}, out_of=runs)
    session.sweep(list(session.records), keep=None)


class _NoWeights(Exception):
    pass


def _make_best(session: Session, record: RunRecord) -> None:
    """A search's winner meets the test split here."""
    best, bundle = session.folder.best, None
    with suppress(UserError):
        bundle = bundle_of(record, record.run.bundle)
    if bundle is None:
        try:
            bundle_of(record, best)
        except UserError as error:
            raise _NoWeights(error) from None
        return
    result = record.result
    if result and result.test is None and session.plan.command == "tune" and (test := session.splits[0].test):
        predictions = predict_labelled(Predictor.of(bundle), test)
        record.run.save_predictions("test", predictions)
        record.run.save(result := result.model_copy(update={"test": scores(predictions)}))
        session.track(record._replace(result=result))
    if result and result.test:
        manifest = bundle.manifest.model_copy(update={"scores": bundle.manifest.scores | {"test": result.test}})
        bundle = replace(bundle, manifest=manifest)
    bundle.write(best)
