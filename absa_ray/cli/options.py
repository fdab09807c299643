"""Arguments that several commands take, and how all of them are parsed."""

import logging
from collections import Counter
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from absa_ray.errors import UserError

log = logging.getLogger(__name__)

DATA_HELP = "A benchmark's name, 'sample', a file, or a folder of train/dev/test files. A+B pools two."

Model = Annotated[str, Argument(help="A bundle, or a run's folder or URI, which stands for its best bundle.")]
Columns = Annotated[
    str | None, Option(help="Which column holds what, as in text=Body,term=Topic,label=Mood. text=A+B joins two.")
]
Labels = Annotated[str | None, Option(help="What label values mean, as in 0=negative,1=positive.")]
LabelNames = Annotated[
    str | None, Option(metavar="A,B,C", help="Your own labels, in place of negative, neutral and positive.")
]
Ordered = Annotated[bool, Option("--ordered", help="The label set runs from worst to best.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Go on without the rows that have errors.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Precision = Annotated[str, Option(help="The encoder's number format: float32, or the faster bfloat16 or int8.")]
Device = Annotated[str, Option(help="cpu or cuda.")]
Distributed = Annotated[bool, Option("--distributed", help="Spread the work with Ray Data.")]
ClusterSettings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="With --distributed: nodes or wait_minutes.")
]


def cluster_settings(distributed: bool, settings: list[str] | None) -> dict[str, Any] | None:
    if settings and not distributed:
        raise UserError("--set describes a cluster. Add --distributed, or leave it out.")
    if not distributed:
        return None
    from absa_ray.experiments.config.definition import parse_settings

    return parse_settings(settings or [])


class Command(TyperCommand):
    """Scripts override a flag by giving it again, so the last one counts; but not in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(args=list(args))[2]).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                log.warning("%s is given %d times; only the last counts.", option.opts[0], times)
        return super().parse_args(ctx, args)
