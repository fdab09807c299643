"""Counts the requests in flight, so that a replica can finish them and take no more."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from absa_ray.serving.guard import refusal


class DrainMiddleware:
    def __init__(self) -> None:
        self._accepting, self._in_flight = True, 0

    async def close(self) -> None:
        """Refuse new requests, and return once the last one in flight has been answered."""
        self._accepting = False
        while self._in_flight:
            await asyncio.sleep(0.05)

    def wrap(self, app: ASGIApp) -> ASGIApp:
        async def admit(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            if not self._accepting:
                headers = {"Retry-After": "1", "Connection": "close"}
                return await refusal(503, "the service is stopping", headers)(scope, receive, send)
            self._in_flight += 1
            try:
                return await app(scope, receive, send)
            finally:
                self._in_flight -= 1

        return admit
