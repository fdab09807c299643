"""The rule that picks a winner, on records with planted scores."""

from itertools import permutations

import pytest

from absa_ray.experiments.store.folder import Cell, ExperimentFolder, Plan, Progress, Result, RunRecord, Spec
from absa_ray.experiments.store.ranking import contenders, find_winner
from absa_ray.io.storage import Folder

MODEL = {"model": {"name": "dmmn"}}
NO_DEV, FAILED, NOT_RUN = "no dev", "failed", "not run"


def record(id, seed, dev):
    """Its test score is the opposite of its dev score, and without dev it rises with the seed."""

    def scores(macro_f1):
        return {"accuracy": 0, "macro_f1": macro_f1, "confusion": {}}

    if dev == FAILED:
        result = Result(status="failed")
    elif dev == NO_DEV:
        result = Result(status="finished", temperature=1, test=scores(seed / 10))
    else:
        result = Result(status="finished", dev=scores(dev), test=scores(1 - dev))
    spec = Spec.model_construct(config=MODEL | {"seed": seed}, data={"name": "a"})
    return RunRecord(ExperimentFolder(Folder("unused")).run(id), spec, Progress(), result)


def grid(arms, further_cells=()):
    """`arms` has each arm's dev scores, by seed."""
    cells = [Cell(data="a", arm=arm, seed=seed, run=f"{arm}{seed}") for arm in arms for seed in range(len(arms[arm]))]
    records = {
        cell.run: record(cell.run, cell.seed, dev) for cell in cells if (dev := arms[cell.arm][cell.seed]) != NOT_RUN
    }
    cells += further_cells
    plan = Plan(
        command="ablate",
        name="",
        identity="",
        config=MODEL,
        data={"a": "", "b": ""},
        arms={cell.arm: {} for cell in cells},
        cells=cells[::-1],  # a later command lists them in another order
    )
    return plan, records


@pytest.mark.parametrize(
    "arms, run, reason",
    [
        ({"full": [0.9, 0.1], "x": [0.5, 0.7]}, "x1", "60.00 over 2 seeds. Next is full, with 50.00"),
        ({"full": [0.5, 0.5], "x": [0.25, 0.75]}, "full0", "ties with x"),
        ({"full": [0.1], "z": [0.5], "a": [0.5]}, "z0", "ties with a"),
        ({"full": [0.5, 0.6], "x": [FAILED, 0.7]}, "x1", "unequal numbers of seeds"),
        ({"full": [0.5, 0.9], "x": [0.6, NOT_RUN]}, "full1", "60.00 over 1 seed."),
        ({"full": [FAILED], "x": [0.0]}, "x0", "No other arm"),
        ({"full": [FAILED, NO_DEV, NO_DEV], "x": [NO_DEV] * 3}, "full1", "no dev split to rank by"),
    ],
)
def test_the_winner_is_the_best_run_of_the_arm_with_the_best_mean_on_dev(arms, run, reason):
    winner = find_winner(*grid(arms))
    assert winner.record.run.id == run and reason in winner.reason()


def test_a_lucky_part_of_an_arms_seeds_does_not_win_under_another_name():
    plan, records = grid({"full": [0.9, 0.1], "x": [0.6, 0.6]}, [Cell(data="a", arm="same", seed=0, run="full0")])
    assert [arm.name for arm in find_winner(plan, records).arms] == ["x", "full"]


def test_only_the_first_data_set_chooses():
    plan, records = grid({"full": [0.5], "x": [0.4]}, [Cell(data="b", arm="x", seed=0, run="on b")])
    assert find_winner(plan, records | {"on b": record("on b", 0, 1.0)}).record.run.id == "full0"


@pytest.mark.parametrize(
    "arms, most",
    [
        ({"full": [0.9, 0.1], "x": [0.7, 0.5], "y": [0.65, FAILED]}, 3),
        ({"full": [0.5, 0.5, 0.5], "x": [0.25, 0.5, 0.75]}, 2),
        ({"full": [FAILED, NO_DEV], "x": [NO_DEV, NO_DEV]}, 1),
    ],
)
def test_in_whatever_order_runs_end_the_winners_weights_are_left_and_few_others(arms, most):
    plan, records = grid(arms)
    for order in permutations(records):
        on_disk = set()
        for count, id in enumerate(order, 1):
            on_disk = (on_disk | {id}) & contenders(plan, {ended: records[ended] for ended in order[:count]})
            assert len(on_disk) <= most
        assert on_disk == {find_winner(plan, records).record.run.id}
