"""Counts the requests in flight, so that a replica can finish them and take no more."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from absa_ray.serving.guard import refusal


class DrainMiddleware:
    def __init__(self) -> None:
        self._open, self._inside = True, 0

    async def close(self) -> None:
        """Returns once the last request has been answered."""
        self._open = False
        while self._inside:
            await asyncio.sleep(0.05)

    def wrap(self, app: ASGIApp) -> ASGIApp:
        async def admit(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            if not self._open:
                headers = {"Retry-After": "1", "Connection": "close"}
                return await refusal(503, "the service is stopping", headers)(scope, receive, send)
            self._inside += 1
            try:
                return await app(scope, receive, send)
            finally:
                self._inside -= 1

        return admit
