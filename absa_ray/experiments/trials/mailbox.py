"""An actor between a DDP run and its trial. It has a module to itself, so that its process need not import torch."""

import asyncio
from typing import Any


class Mailbox:
    """Ray Train passes reports to its controller alone, and has no way to end a run from outside."""

    def __init__(self) -> None:
        self.reports: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self.answers: asyncio.Queue[bool] = asyncio.Queue()

    async def report(self, report: dict[str, Any] | None) -> bool:
        """Whether to go on."""
        self.reports.put_nowait(report)
        return await self.answers.get()

    async def receive(self) -> dict[str, Any] | None:
        return await self.reports.get()

    async def answer(self, go_on: bool) -> None:
        self.answers.put_nowait(go_on)
