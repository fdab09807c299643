"""A Tune trial holds no CPU. It hands its run to the Ray Train workers and passes their reports on."""

from typing import Any

import ray
import ray.tune


def drive(sample: dict[str, Any], *, dispatcher: Any) -> None:
    ray.get(dispatcher.submit.remote(sample["run"]))
    while (report := ray.get(dispatcher.next_report.remote(sample["run"]))) is not None:
        ray.tune.report(report)
