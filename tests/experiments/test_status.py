import logging
import re
import time

import pytest
import torch
from rich.console import Console

from absa_ray.cli.live import _bars
from absa_ray.experiments import status
from absa_ray.experiments.run.rehearsal import Rehearsal
from absa_ray.experiments.run.training_run import TrainingRun
from absa_ray.experiments.status import LogDisplay, Position, StatusBoard
from tests import marked
from tests.processes import wait_for
from tests.tiny import prepared_grid


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


@pytest.fixture
def board(clock):
    """Two of twelve runs are done. The third resumed in its second epoch, and takes a second for each step."""
    board = StatusBoard(12, 2)
    board.start("c", "lap14 [b]full\x1b seed 0")
    board.advance("c", Position(1, 1, 2, 4, 1, 600, 0.9))
    clock[0] = 299
    board.advance("c", Position(1, 1, 2, 4, 300, 600, 0.6123))
    return board


def test_a_line_has_the_run_the_epoch_the_step_the_loss_and_the_time_left(board):
    [line] = board.status().lines()
    assert line.startswith("run 3 of 12 (lap14")
    assert line.endswith("epoch 2 of 4, step 300 of 600, loss 0.612, 25 min left; all runs: 4.9 h left")


def test_the_time_left_follows_the_runs_that_have_ended_and_how_many_run_at_once(board, clock):
    clock[0], board.concurrent = 600, 3
    board.end("c")
    assert board.status().ends == 600 + 9 * 600 / 3
    assert board.status().lines() == ["3 of 12 runs done: preparing the data or waiting for a worker"]


def test_a_terminal_gets_a_bar_for_each_run_and_for_the_whole_with_names_as_text(board):
    with (console := Console(width=120)).capture() as shown:
        console.print(_bars(board.status()))
    whole, run = shown.get().splitlines()
    assert "2 of 12 done" in whole and "4.9 h left" in whole and "[b]full\ufffd" in run and "step 300 of 600" in run


def test_a_log_gets_a_timed_line_twice_a_minute_even_while_the_driver_is_busy(board, clock, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "absa_ray")
    display = LogDisplay()
    for clock[0] in range(300, 425):
        display(board.status())
    assert len(caplog.messages) == 4 and re.match(r"\[\d\d:\d\d:\d\d\] run 3 of 12", caplog.messages[0])
    monkeypatch.undo()
    monkeypatch.setattr(status, "_REFRESH_SECONDS", 0.01)
    with board.displaying((seen := []).append):
        wait_for(lambda: len(seen) > 1, 60)


def test_reporting_positions_changes_no_result(parts, tmp_path):
    losses, experiment = [], parts.experiment("dmmn", train={"keep": "last"}, split={"folds": 2})
    for seconds in (None, 1e-9):
        grid = prepared_grid(experiment, tmp_path / str(seconds))
        reports = list(
            TrainingRun(grid.session.folder, *grid.work, torch.device("cpu"), position_seconds=seconds).reports()
        )
        losses.append([report["loss"] for report in reports if "epoch" in report])
    positions = [report["position"] for report in reports if "position" in report]
    assert [one.share_done for one in positions] == sorted({one.share_done for one in positions})
    assert losses[0] == losses[1] and (positions[-1].share_done, positions[-1].loss) == (1, losses[0][-1])


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("gdd", {"split.folds": 2}),
        ("dmmn", {"split.train_on_dev": True}),
        ("extract", {"split.folds": 2, "split.train_on_dev": True, "train.keep": "last"}),
    ],
)
def test_a_rehearsal_counts_the_steps_of_every_kind_of_run(parts, tmp_path, model, changes):
    data = marked.write_reviews(tmp_path / "reviews.jsonl", marked.reviews()[:200])
    experiment = parts.experiment(model, data=data, train={"batch_size": 8})
    rehearsed, real = (prepared_grid(experiment, tmp_path / name, changes) for name in ("dry", "real"))
    list(Rehearsal(rehearsed.session.folder, *rehearsed.work, torch.device("cpu")).reports())
    reports = TrainingRun(real.session.folder, *real.work, torch.device("cpu"), position_seconds=1e-9).reports()
    steps = sum("position" in report for report in reports)
    assert rehearsed.session.folder.run(*rehearsed.work).cost().steps == pytest.approx(steps, rel=0.1)
