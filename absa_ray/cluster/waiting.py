"""Say when work waits for resources or loses a node, and give up in time: Ray does neither."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import ray

from absa_ray.cluster.resources import Allocation, NodeGroup, room, totals
from absa_ray.data.problems import counted
from absa_ray.errors import UserError

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_START_SECONDS = 90  # what a worker that has its resources may take to start, on a busy machine
_REPEAT_SECONDS = 300
_IDLE = 4  # Ray's DeathReason for a node that the autoscaler took back because it had no work

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> Future[T]:
    """Make a call that Ray may never answer, on a daemon thread. An executor's thread would block the exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def node_group(node: Mapping[str, Any]) -> NodeGroup:
    return _shape(node["Resources"])


def _shape(resources: Mapping[str, float]) -> NodeGroup:
    return NodeGroup(cpus=resources.get("CPU", 0), gpus=resources.get("GPU", 0))


class Watch:
    """Watches the cluster while work waits for resources. Create it before the work asks for any.

    In messages, `prefix` leads the settings' names, and `subject` is the word for one unit of the work.
    """

    def __init__(self, allocation: Allocation, minutes: float, *, prefix: str, subject: str = "run") -> None:
        self.allocation, self.minutes, self.prefix, self.subject = allocation, minutes, prefix, subject
        self._alive = {node["NodeID"]: node_group(node) for node in ray.nodes() if node["Alive"]}
        self._in_use = self.places() > 0 and not self._free()  # by other jobs
        self._next_look = self._next_notice = 0.0
        self._waiting_since = self._idle_since = math.inf

    def places(self) -> int:
        """Count the runs that fit on the nodes that are up, whether or not those are busy."""
        return room(list(self._alive.values()), self.allocation.cpus, self.allocation.gpus) // self.allocation.workers

    def _free(self) -> bool:
        free, need = _shape(ray.available_resources()), self.allocation
        return free.cpus >= need.workers * need.cpus and free.gpus >= need.workers * need.gpus

    def check(self, *, waiting: int, running: int) -> None:
        """Log or give up, if it is time. Call this often. Running work frees room later, so it prevents giving up."""
        now = time.monotonic()
        self._waiting_since, self._idle_since = min(self._waiting_since, now), min(self._idle_since, now)
        if running or not waiting:
            self._idle_since, self._in_use = math.inf, False
        if not waiting:
            self._waiting_since, self._next_notice = math.inf, 0
        if now < self._next_look:
            return
        self._next_look = now + _LOOK_SECONDS
        self._follow_nodes()
        if not waiting:
            return
        lacking = self._in_use or self.places() < waiting + running
        if now >= self._next_notice and (lacking or now - self._waiting_since > _START_SECONDS):
            self._next_notice = now + _REPEAT_SECONDS
            log.info(
                "Waiting for resources: %s. The command gives up after %g minutes in which nothing runs.",
                *(self._shortage(waiting), self.minutes),
            )
        starting = self.places() and not self._in_use
        if now - self._idle_since > 60 * self.minutes + (_START_SECONDS if starting else 0):
            raise UserError(
                f"Gave up after waiting {self.minutes:g} minutes: {self._shortage(waiting)}. `ray status` shows what "
                f"the autoscaler is doing. Ask for less, or raise {self.prefix}wait_minutes."
            )

    def _shortage(self, waiting: int) -> str:
        return (
            f"{counted(waiting, self.subject)}, each on {self.allocation.need}; the nodes that are up have "
            f"{totals(list(self._alive.values()))}, with {totals([_shape(ray.available_resources())])} free"
        )

    def _follow_nodes(self) -> None:
        for node in ray.nodes():
            if node["Alive"] and node["NodeID"] not in self._alive:
                self._alive[node["NodeID"]], self._in_use = node_group(node), False
            elif not node["Alive"] and (lost := self._alive.pop(node["NodeID"], None)):
                self._next_notice = 0
                if node["DeathReason"] != _IDLE:
                    log.warning("Lost the node %s, with %s.", node["NodeManagerHostname"], totals([lost]))

    def until_free(self) -> None:
        """Ask for the resources of one run, which the autoscaler sees, and hand them back once they are there."""
        group = ray.util.placement_group([self.allocation.per_worker] * self.allocation.workers)
        try:
            while not group.wait(_LOOK_SECONDS):
                self.check(waiting=1, running=0)
        finally:
            ray.util.remove_placement_group(group)
        self._follow_nodes()
        self.check(waiting=0, running=0)
