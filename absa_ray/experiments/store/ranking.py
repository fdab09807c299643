"""Which run is an experiment's winner, and whose weights are still needed. No test score is read here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

from absa_ray.data.problems import counted
from absa_ray.experiments.store.folder import FULL, Cell, Plan, RunRecord

Records = Mapping[str, RunRecord]


@dataclass(frozen=True)
class RankedArm:
    name: str
    runs: list[RunRecord]  # the arm's finished runs, the best on dev first
    complete: bool  # whether none of its runs is left to do, or to try again

    @property
    def mean(self) -> float | None:
        scores = [score for run in self.runs if (score := run.dev_score) is not None]
        return fmean(scores) if scores else None


@dataclass(frozen=True)
class Winner:
    """The best run of the best arm. A search's trials count as the one arm `full`."""

    arms: list[RankedArm]  # those with a finished run, the best first

    @property
    def arm(self) -> RankedArm:
        return self.arms[0]

    @property
    def record(self) -> RunRecord:
        return self.arm.runs[0]

    @property
    def seed(self) -> int:
        return int(self.record.spec.config["seed"])

    def reason(self, quote: Callable[[str], str] = str) -> str:
        """Explain why this run won its grid. `quote` marks up the names that a user chose."""
        arm, name, metric = self.arm, quote(self.arm.name), f"dev {self.record.task.objective.title}"
        sentences = [f"The winner is arm {name}, seed {self.seed}, on {quote(self.record.spec.data['name'])}."]
        if arm.mean is None:
            return f"{sentences[0]} There is no dev split to rank by, so it is the first arm's first finished seed."
        if rivals := [other for other in self.arms[1:] if other.mean is not None]:
            second = f"{quote(rivals[0].name)}, with {_mean_over_seeds(rivals[0])}"
            order = f"It ties with {second}, and is listed first" if rivals[0].mean == arm.mean else f"Next is {second}"
            sentences.append(f"That arm has the best mean {metric}: {_mean_over_seeds(arm)}. {order}.")
        else:
            sentences.append(f"No other arm has a {metric}.")
        if len(arm.runs) > 1:
            score = 100 * (self.record.dev_score or 0)
            sentences.append(f"Seed {self.seed} has the best {metric} of the arm's {len(arm.runs)} runs, {score:.2f}.")
        if any(len(other.runs) != len(arm.runs) for other in rivals):
            sentences.append("The arms have finished unequal numbers of seeds, and a mean over fewer is less certain.")
        return " ".join(sentences)


def _mean_over_seeds(arm: RankedArm) -> str:
    return f"{100 * (arm.mean or 0):.2f} over {counted(len(arm.runs), 'seed')}"


def _cells(plan: Plan, data: str) -> list[Cell]:
    """List a data set's cells in the order that breaks ties: by arm, `full` first and then as listed, and by seed."""
    arms = list(dict.fromkeys([FULL, *plan.arms]))
    return sorted((cell for cell in plan.cells if cell.data == data), key=lambda one: (arms.index(one.arm), one.seed))


def _best_first(ids: list[str], records: Records) -> list[RunRecord]:
    finished = [record for id in dict.fromkeys(ids) if (record := records.get(id)) and record.finished]
    return sorted(finished, key=lambda record: (record.dev_score is None, -(record.dev_score or 0)))


def _runs_by_arm(plan: Plan, records: Records) -> dict[str, list[str]]:
    """Return each arm's run ids on the first data set only, since scores on different data do not compare.

    Arms that share a run have the same config, and are merged. Otherwise a few lucky seeds of a config, listed under
    another name, could beat the mean of all its seeds.
    """
    if plan.command == "tune":
        return {FULL: sorted(records)}
    listed: dict[str, list[str]] = {}
    for cell in _cells(plan, next(iter(plan.data))):
        listed.setdefault(cell.arm, []).append(cell.run)
    merged: dict[str, list[str]] = {}
    for arm, ids in listed.items():
        merged.setdefault(next((name for name, known in merged.items() if {*known} & {*ids}), arm), []).extend(ids)
    return merged


def find_winner(plan: Plan, records: Records) -> Winner | None:
    """Rank the arms by their mean over finished runs, since a grid's best single run is often a lucky seed."""
    arms = [
        RankedArm(name, runs, complete=all(id in records and records[id].settled for id in ids))
        for name, ids in _runs_by_arm(plan, records).items()
        if (runs := _best_first(ids, records))
    ]
    return Winner(sorted(arms, key=lambda arm: (arm.mean is None, -(arm.mean or 0)))) if arms else None


def contenders(plan: Plan, records: Records) -> set[str]:
    """Return the finished runs that may be the winner once the rest are done.

    Any arm's mean can move while it has runs to do. Of the complete arms, only the best can still win.
    """
    if not (winner := find_winner(plan, records)):
        return set()
    scored = [arm for arm in winner.arms if arm.mean is not None]
    best_complete = next((arm for arm in scored if arm.complete), None)
    return {winner.record.run.id} | {arm.runs[0].run.id for arm in scored if arm is best_complete or not arm.complete}


def retained_runs(plan: Plan, records: Records) -> set[str]:
    """Return the runs that `keep_models` asks for: on each data set the best on dev or, without dev, the first."""
    result: set[str] = set()
    for data in plan.data if plan.keep_models else ():
        ids = sorted(records) if plan.command == "tune" else [cell.run for cell in _cells(plan, data)]
        most = None if plan.keep_models == "all" else plan.keep_models
        result |= {record.run.id for record in _best_first(ids, records)[:most]}
    return result
