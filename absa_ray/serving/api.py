"""The HTTP routes. None of them changes a model, and none logs a request's text."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, Metric
from starlette.exceptions import HTTPException as RoutingError

from absa_ray.errors import UserError, describe
from absa_ray.inference.topics import checked_topics
from absa_ray.io.json_text import finite
from absa_ray.serving.batcher import Batcher, Overloaded
from absa_ray.serving.drain import DrainMiddleware
from absa_ray.serving.guard import GuardMiddleware, refusal
from absa_ray.serving.limits import TooLarge, check_explanations, checked_size
from absa_ray.serving.metrics import Metrics, MetricsMiddleware, exposition
from absa_ray.serving.model_cache import ModelCache
from absa_ray.serving.schemas import ModelInfo, ModelList, PredictRequest, PredictResponse, Refusal
from absa_ray.tasks.classification import CANNOT_EXTRACT
from absa_ray.tasks.outputs import Options

_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/answers.js": ("answers.js", "text/javascript"),
    "/aspects.js": ("aspects.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}
_SMALL = 1000  # bytes; for a smaller request, a hop to a thread costs more than the work


def create_api(
    cache: ModelCache,
    *,
    metrics: Metrics,
    all_metrics: Callable[[], Awaitable[list[list[Metric]]]],
    drain: DrainMiddleware,
    max_batch: int,
    max_queue: int,
    token_hash: str | None,
) -> FastAPI:
    batcher = Batcher(max_batch=max_batch, max_queue=max_queue, on_batch=metrics.batch.observe)
    metrics.queue.set_function(lambda: batcher.queued)
    api = FastAPI(title="absa-ray", version="1", docs_url=None, redoc_url=None)  # their pages load outside assets
    api.add_middleware(GuardMiddleware, token_hash=token_hash, open_paths=[*_PAGE_FILES, "/healthz"])
    api.add_middleware(drain.wrap)
    api.add_middleware(MetricsMiddleware, metrics=metrics)

    def refusals(*statuses: int) -> dict[int | str, Any]:
        return {**{status: {"model": Refusal} for status in statuses}, 429: {"description": "Overloaded"}}

    @api.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return refusal(422, describe(error))

    @api.exception_handler(RoutingError)
    async def refused(request: Request, error: RoutingError) -> Response:
        message = "body: not JSON in UTF-8, or nested too deep" if error.status_code == 400 else error.detail
        return refusal(error.status_code, message, dict(error.headers or {}))

    @api.post("/v1/predict", response_model=PredictResponse, responses=refusals(400, 401, 404, 408, 413, 422))
    async def predict(request: PredictRequest, sent: Request) -> Response:
        """Classify each input's aspects, or extract them if it names none. What cannot be classified has `error`."""
        models = cache.models
        name = next(iter(models)) if request.model is None else request.model
        if name not in models:
            raise HTTPException(404, f"model: not one of {', '.join(models)}")
        predictor = models[name]
        records: list[Any] = request.inputs
        for at, record in enumerate(records):
            if record.get("aspects") is None and not predictor.finds_aspects:
                raise HTTPException(422, f"inputs.{at}.aspects: none are given, and {CANNOT_EXTRACT}")
        try:
            options = Options(explain=request.explain, topics=checked_topics(request.topics))
            predictor.fields_with(options)
            if options.topics:
                await asyncio.to_thread(lambda: predictor.embedder)  # the first time, this may have to download it
        except UserError as error:
            raise HTTPException(422, f"topics: {error}") from None
        small = len(await sent.body()) < _SMALL and not request.explain

        async def off_the_loop(work: Callable[[], Any]) -> Any:
            return work() if small else await asyncio.to_thread(work)

        try:
            size = await off_the_loop(lambda: checked_size(records, explain=request.explain))
            size += sum(len(topic.description) for topic in options.topics)
            outputs = await batcher.submit(predictor, records, size, options)
            if request.explain:
                await off_the_loop(lambda: check_explanations(outputs))
        except TooLarge as error:
            raise HTTPException(413, f"inputs: {error}") from None
        except Overloaded:
            raise HTTPException(429, "the queue is full; try again shortly", {"Retry-After": "1"}) from None

        def encode() -> str:
            for label in (one.label for output in outputs for one in output.aspects if one.label):
                metrics.aspects.labels(metrics.replica, name, predictor.manifest.id, label).inc()
            for label in (one.label for output in outputs for one in output.opinions or ()):
                metrics.opinions.labels(metrics.replica, name, predictor.manifest.id, label).inc()
            body = {"model": name, "version": predictor.manifest.id, "outputs": [one.to_dict() for one in outputs]}
            try:
                return json.dumps(body, allow_nan=False)
            except ValueError:  # NaN or infinity, in a caller's field that is passed on
                return json.dumps(finite(body))

        return Response(await off_the_loop(encode), media_type="application/json")

    @api.get("/v1/models", responses=refusals(401))
    async def models() -> ModelList:
        """Each model's version, config, data and scores."""
        shown = {"labels", "config", "parser", "scores"}
        listed = [
            ModelInfo(
                name=name,
                version=model.manifest.id,
                polarities=model.manifest.label_set.polarities,
                finds_aspects=model.finds_aspects,
                places_topics=bool(model.manifest.topic_embedder),
                data=model.manifest.data.model_dump(exclude={"languages"}),
                languages=list(model.manifest.data.languages),
                **model.manifest.model_dump(mode="json", include=shown),
            )
            for name, model in cache.models.items()
        ]
        return ModelList(models=listed, fault=cache.fault)

    @api.get("/healthz", responses=refusals())
    async def health() -> dict[str, str]:
        """A replica answers only once its models are loaded and warm."""
        return {"status": "ok"}

    @api.get("/metrics", include_in_schema=False)
    async def prometheus() -> Response:
        try:
            return Response(exposition(await all_metrics()), media_type=CONTENT_TYPE_LATEST)
        except TimeoutError:  # some replicas' metrics would be mistaken for those of all
            raise HTTPException(503, "a replica did not give its metrics in time") from None

    for path, (file, kind) in _PAGE_FILES.items():
        api.add_api_route(path, _static((_PAGE / file).read_bytes(), kind), include_in_schema=False)
    return api


def _static(content: bytes, kind: str) -> Callable[[], Any]:
    async def send() -> Response:
        return Response(content, media_type=kind, headers=_PAGE_HEADERS)

    return send
