"""Put the winner's bundle into `best/`. Other runs' weights are deleted, unless they are retained or may still win."""

import logging
from contextlib import suppress
from dataclasses import replace

from absa_ray.bundle.card import literal, write_card
from absa_ray.bundle.files import StoredBundle, read_bundle
from absa_ray.bundle.manifest import MANIFEST, read_manifest
from absa_ray.errors import UserError
from absa_ray.evaluation.metrics import split_scores
from absa_ray.experiments.config.identity import made_by_this_code
from absa_ray.experiments.session import Session
from absa_ray.experiments.store.folder import RunRecord
from absa_ray.experiments.store.ranking import Winner, contenders, find_winner, retained_runs
from absa_ray.experiments.store.reference_scores import score_reference_models
from absa_ray.experiments.store.winner import write_winner
from absa_ray.experiments.trials.launch import PlannedRun, launch_in_order
from absa_ray.inference.predictor import Predictor
from absa_ray.inference.scoring import predict_labelled
from absa_ray.io.storage import Folder
from absa_ray.run_config import RunConfig

log = logging.getLogger(__name__)


def bundle_of(record: RunRecord, folder: Folder) -> StoredBundle:
    """Read the bundle in `folder`, and check that it is this run's."""
    bundle = read_bundle(folder)
    if bundle.manifest.run != record.run.id:
        raise UserError(f"{folder} holds the model of another run.")
    return bundle


def publish(session: Session, runs: int) -> None:
    """End a command: fill `best/` and `best.yaml`, delete unneeded weights, and score the parent and the teacher.

    A winner whose weights are gone is trained again, with the resources that it had as one of `runs` runs.
    """
    folder, plan = session.folder, session.plan
    records = session.records = folder.records()
    winner = find_winner(plan, records)
    published = winner.record.run.id if winner and _fill_best(session, winner, runs) else None
    write_winner(folder, plan, records)
    if published or not winner:  # otherwise the weights that are left may be the folder's only models
        session.sweep(list(records), published=published)
    if gone := [id for id in retained_runs(plan, records) - {published} if not records[id].run.bundle.has(MANIFEST)]:
        log.warning(
            "An earlier command deleted %d of the models that keep_models asks for. "
            "To have them all, train into a new --out.",
            len(gone),
        )
    if winner:
        score_reference_models(folder, session.experiment.config(), session.datasets, session.splits)


def _fill_best(session: Session, winner: Winner, runs: int) -> bool:
    """Return False if the winner's model can be neither read nor trained again. `best/` then keeps what it has."""
    record, best = winner.record, session.folder.best
    selection = winner.reason(literal) if len(session.plan.cells) > 1 else ""
    _retire_former_winner(session, record)
    bundle = None
    with suppress(UserError):
        bundle = bundle_of(record, record.run.bundle)
    if bundle is None:
        try:
            write_card(best, bundle_of(record, best).manifest, selection)  # more runs may change why it won
            return True
        except UserError as fault:
            if made_by_this_code(record):
                log.warning("%s Training the best run, %s, again.", fault, record.spec.title)
                bundle = _train_again(session.scratch(), record, runs)
    if bundle:
        _tested(session, record, bundle).write(best, selection)
    return bundle is not None


def _retire_former_winner(session: Session, winner: RunRecord) -> None:
    """If `best/` holds another run, stop its card calling it the winner, and copy it to its run's folder if needed."""
    best, plan, records = session.folder.best, session.plan, session.records
    with suppress(UserError):  # it holds no model, or a damaged one
        if (former := read_manifest(best)).run == winner.run.id:
            return
        write_card(best, former)
        if former.run in contenders(plan, records) | retained_runs(plan, records):
            own = records[former.run].run.bundle
            if not own.has(MANIFEST):
                read_bundle(best).write(own)


def _train_again(scratch: Session, record: RunRecord, runs: int) -> StoredBundle | None:
    """Repeat a run for its weights alone.

    The recorded scores stay. On a GPU a repeat scores differently, and a winner has usually been lucky, so replacing
    the scores of winners alone would bias them downwards.
    """
    id, spec = record.run.id, record.spec
    dataset = next(item for item in scratch.datasets if item.fingerprint == spec.data["fingerprint"])
    now = scratch.experiment.config()  # a stored config lacks the locations of the parent and the teacher
    config = RunConfig.parse(spec.config, spec.title).model_copy(update={"init": now.init, "teacher": now.teacher})
    planned = PlannedRun(spec.title, config, dataset, spec.sample)
    launch_in_order(scratch, {id: planned}, out_of=[planned] * runs)
    again = scratch.records[id]
    if not again.finished:
        return None
    if again.dev_score != record.dev_score:
        log.warning("The retrained model scores differently. Its scores are in best/bundle.json, not in the report.")
    return bundle_of(again, again.run.bundle)


def _tested(session: Session, record: RunRecord, bundle: StoredBundle) -> StoredBundle:
    """Score a search's winner on test, which its trials never saw, and add the scores to its bundle."""
    if session.plan.command != "tune" or not (test := session.splits[0].test):
        return bundle
    predictions = predict_labelled(Predictor.of(bundle), test)
    scores = {"test": split_scores(test, predictions)}
    if record.result and record.result.test is None:
        record.run.save_predictions("test", predictions)
        record.run.save(result := record.result.model_copy(update=scores))
        session.track(record._replace(result=result))
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"scores": bundle.manifest.scores | scores}))
