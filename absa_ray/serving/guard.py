"""Checks of a request before its body is parsed: its bearer token, its size, and how long it takes to arrive."""

import asyncio
import hashlib
import hmac
import ipaddress
import os

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from absa_ray.errors import UserError
from absa_ray.serving.schemas import BODY_RATE, BODY_SECONDS, MAX_BODY

TOKEN_VARIABLE = "ABSA_RAY_TOKEN"


def _hashed(token: bytes) -> str:
    return hashlib.sha256(token.strip()).hexdigest()


def token_hash() -> str | None:
    """Return the bearer token's hash. Ray shows a deployment's arguments to operators, so it never gets the token."""
    token = os.environb.get(TOKEN_VARIABLE.encode(), b"").strip()
    return _hashed(token) if token else None


def check_exposure(host: str, *, protected: bool, allow_anonymous: bool) -> None:
    """Refuse to listen beyond loopback without a token, unless the user has allowed that."""
    try:
        loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = False
    if not (loopback or protected or allow_anonymous):
        raise UserError(
            f"Serving on {host!r} would let anyone who reaches it use the models. Set {TOKEN_VARIABLE} to a secret, "
            "or pass --allow-anonymous (allow_anonymous: true in a Serve config)."
        )


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status, headers)


class GuardMiddleware:
    def __init__(self, app: ASGIApp, token_hash: str | None, open_paths: list[str]) -> None:
        self.app, self.token_hash, self.open_paths = app, token_hash, open_paths  # an open path needs no token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        if not self._admits(scope["path"].removeprefix(scope.get("root_path", "")) or "/", headers):
            message = "authorization: send the header 'Authorization: Bearer TOKEN'"
            return await refusal(401, message, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        if scope["method"] != "POST":
            return await self.app(scope, receive, send)

        body, more = bytearray(), True
        size = int(headers.get("content-length") or 0)
        started = asyncio.get_running_loop().time()
        while more and size <= MAX_BODY:
            try:
                async with asyncio.timeout_at(started + BODY_SECONDS + len(body) / BODY_RATE):
                    part = await receive()
            except TimeoutError:
                return await refusal(408, "body: it arrived too slowly", {"Connection": "close"})(scope, receive, send)
            if part["type"] != "http.request":
                return None
            body += part.get("body", b"")
            size, more = len(body), part.get("more_body", False)
        if size > MAX_BODY:
            message = f"body: larger than the limit of {MAX_BODY:,} bytes; send fewer inputs at a time"
            return await refusal(413, message, {"Connection": "close"})(scope, receive, send)

        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # Read the body as JSON whatever its content type, since `curl -d` declares a form.
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
        return await self.app(scope, replay, send)

    def _admits(self, path: str, headers: Headers) -> bool:
        if self.token_hash is None or path in self.open_paths:
            return True
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(_hashed(token.encode("latin-1")), self.token_hash)
