"""Prometheus metrics, kept by each replica. No label holds anything that a caller wrote."""

import time
from collections.abc import Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ROUTES = ("/v1/predict", "/v1/models")


class Metrics:
    def __init__(self, replica: str) -> None:
        self.replica, self.registry = replica, CollectorRegistry()
        counter = partial(Counter, registry=self.registry)
        histogram = partial(Histogram, registry=self.registry)
        gauge = partial(Gauge, registry=self.registry)
        self.requests = counter("absa_requests", "Requests.", ["replica", "route", "status"])
        by_label = ["replica", "model", "version", "label"]
        self.aspects = counter("absa_aspects", "Aspects classified.", by_label)
        self.opinions = counter("absa_opinions", "Opinions about no named aspect.", by_label)
        self.seconds = histogram("absa_request_seconds", "Time to answer.", ["replica", "route"])
        sizes = [2**power for power in range(9)]
        self.batch = histogram("absa_batch_records", "Records per batch.", ["replica"], buckets=sizes).labels(replica)
        self.queue = gauge("absa_queued_requests", "Requests waiting.", ["replica"]).labels(replica)


def exposition(replicas: Iterable[Iterable[Metric]]) -> bytes:
    """Return Prometheus's text format, with the series of all replicas under one heading for each metric."""
    merged: dict[str, Metric] = {}
    for metric in (metric for metrics in replicas for metric in metrics):
        if merged.setdefault(metric.name, metric) is not metric:
            merged[metric.name].samples += metric.samples
    collector: Any = SimpleNamespace(collect=merged.values)
    return generate_latest(collector)


class MetricsMiddleware:
    """Counts and times each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, metrics = time.perf_counter(), self.metrics

        async def note(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = next((route for route in _ROUTES if scope["path"].endswith(route)), "other")
                metrics.requests.labels(metrics.replica, route, message["status"]).inc()
                metrics.seconds.labels(metrics.replica, route).observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, note)
