"""An actor between a DDP run and its trial. It has a module to itself, so that its process need not import torch."""

import asyncio
from typing import Any


class Mailbox:
    """Ray Train passes reports to its controller alone, and has no way to end a run from outside."""

    def __init__(self) -> None:
        self.reports: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self.replies: asyncio.Queue[bool] = asyncio.Queue()

    async def report(self, report: dict[str, Any] | None) -> bool:
        """Pass a report to the trial, and wait for its reply: whether the run is to proceed."""
        self.reports.put_nowait(report)
        return await self.replies.get()

    async def receive(self) -> dict[str, Any] | None:
        return await self.reports.get()

    async def reply(self, proceed: bool) -> None:
        self.replies.put_nowait(proceed)
