"""`best/`: the bundle of the run that leads on dev. Other runs' weights are deleted, unless they are kept."""

import logging
from contextlib import suppress
from dataclasses import replace

from absa_ray.errors import UserError
from absa_ray.experiments.folder import RunRecord, kept, leader
from absa_ray.experiments.identity import made_by_this_code
from absa_ray.experiments.launch import PlannedRun, launch_in_order
from absa_ray.experiments.session import Session
from absa_ray.experiments.source_scores import score_sources
from absa_ray.experiments.winner import write_winner
from absa_ray.inference.bundle import MANIFEST, StoredBundle, read_bundle
from absa_ray.inference.predictor import Predictor
from absa_ray.run_config import RunConfig
from absa_ray.storage import Folder
from absa_ray.training.evaluation import predict_labelled
from absa_ray.training.metrics import split_scores

log = logging.getLogger(__name__)


def bundle_of(record: RunRecord, folder: Folder) -> StoredBundle:
    bundle = read_bundle(folder)
    if bundle.manifest.run != record.run.id:
        raise UserError(f"{folder} holds the model of another run.")
    return bundle


def publish(session: Session, runs: int) -> None:
    """A leader whose weights are lost is trained again, with the threads of one in `runs`."""
    session.records = session.folder.records()
    if (record := leader(session.plan, session.records)) and (bundle := _new_best(session, record, runs)):
        _tested(session, record, bundle).write(session.folder.best)
    write_winner(session.folder, session.plan, session.records)
    session.sweep(list(session.records), keep=None)
    if gone := [
        one for one in kept(session.plan, session.records) if one is not record and not one.run.bundle.has(MANIFEST)
    ]:
        log.warning("An earlier command deleted %d of the models to keep. Another --out trains them anew.", len(gone))
    if record:
        score_sources(session)


def _new_best(session: Session, record: RunRecord, runs: int) -> StoredBundle | None:
    """None if `best/` holds it already, or if it cannot be had, which the command's last lines then say."""
    with suppress(UserError):
        return bundle_of(record, record.run.bundle)
    try:
        bundle_of(record, session.folder.best)
    except UserError as fault:
        if made_by_this_code(record):
            log.warning("%s Training the best run, %s, again.", fault, record.spec.title)
            return _train_again(session.scratch(), record, runs)
    return None


def _train_again(scratch: Session, record: RunRecord, runs: int) -> StoredBundle | None:
    """The recorded scores stay: on a GPU a repeat scores otherwise, and repeating only winners would lower them."""
    id, spec = record.run.id, record.spec
    dataset = next(item for item in scratch.datasets if item.fingerprint == spec.data["fingerprint"])
    now = scratch.experiment.config()  # which alone knows where they lie
    config = RunConfig.parse(spec.config, spec.title).model_copy(update={"init": now.init, "teacher": now.teacher})
    planned = PlannedRun(spec.title, config, dataset, spec.sample)
    launch_in_order(scratch, {id: planned}, out_of=[planned] * runs)
    again = scratch.records[id]
    if not again.finished:
        return None
    if again.dev_score != record.dev_score:
        log.warning("It scored otherwise this time. The report keeps the first scores; best/bundle.json has these.")
    return bundle_of(again, again.run.bundle)


def _tested(session: Session, record: RunRecord, bundle: StoredBundle) -> StoredBundle:
    """A search's winner meets the test split here."""
    if session.plan.command != "tune" or not (test := session.splits[0].test):
        return bundle
    predictions = predict_labelled(Predictor.of(bundle), test)
    found = {"test": split_scores(test, predictions)}
    if record.result and record.result.test is None:
        record.run.save_predictions("test", predictions)
        record.run.save(result := record.result.model_copy(update=found))
        session.track(record._replace(result=result))
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"scores": bundle.manifest.scores | found}))
