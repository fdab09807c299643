"""The Optuna study of a search, rebuilt from its folder."""

from collections.abc import Iterable
from typing import Any

import optuna
from optuna import distributions

from absa_ray.experiments.store.folder import Plan, RunRecord


def distribution(dimension: dict[str, list[Any]]) -> distributions.BaseDistribution:
    [(kind, values)] = dimension.items()
    if kind == "choice":
        return distributions.CategoricalDistribution(values)
    if kind == "integer":
        return distributions.IntDistribution(*values)
    return distributions.FloatDistribution(values[0], values[1], log=kind == "loguniform")


def random_samples(plan: Plan, count: int) -> list[dict[str, Any]]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    space = {key: distribution(dimension) for key, dimension in plan.space.items()}
    return [study.ask(space).params for _ in range(count)]


def rebuild_study(
    plan: Plan, records: Iterable[RunRecord], storage: optuna.storages.BaseStorage | None = None
) -> optuna.Study:
    """Add every settled trial to a new study. A pruned one counts with its best score so far, as in a live search."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(storage=storage, study_name=plan.identity, direction="maximize")
    space = {key: distribution(dimension) for key, dimension in plan.space.items()}
    for record in records:
        if record.result and record.settled:
            value = None if record.result.status == "failed" else record.dev_score
            state = optuna.trial.TrialState.FAIL if value is None else optuna.trial.TrialState.COMPLETE
            study.add_trial(
                optuna.trial.create_trial(state=state, value=value, params=record.spec.sample, distributions=space)
            )
    return study
