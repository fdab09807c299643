"""Arguments that several commands take, and the command class that warns of a repeated flag."""

import logging
from collections import Counter
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from absa_ray.errors import UserError

log = logging.getLogger(__name__)

DATA_HELP = (
    "Labelled data: a benchmark's name, 'sample', a file, or a folder of train/dev/test files. "
    "A+B pools two data sets: they are used together, and each keeps its own splits."
)

MODEL_HELP = "A saved model (a bundle), or an output folder or URI for its best model."

Model = Annotated[str, Argument(help=MODEL_HELP)]
Columns = Annotated[
    str | None,
    Option(help="Which column holds what, as in text=Body,term=Topic,label=Mood. text=A+B joins two columns."),
]
Labels = Annotated[str | None, Option(help="What the file's label values mean, as in 0=negative,1=positive.")]
LabelNames = Annotated[
    str | None, Option(metavar="A,B,C", help="Your own labels, in place of negative, neutral and positive.")
]
Ordered = Annotated[bool, Option("--ordered", help="The labels of --label-set are grades, listed from worst to best.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Leave out rows that have errors, instead of stopping.")]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Also score each value of this column of the data. May be repeated."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Precision = Annotated[str, Option(help="The encoder's precision: float32, or the faster bfloat16 or int8.")]
Device = Annotated[str, Option(help="Where the model runs: cpu or cuda.")]
Distributed = Annotated[bool, Option("--distributed", help="Spread the work over a Ray cluster, with Ray Data.")]
SetCluster = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="With --distributed, set the cluster's nodes or wait_minutes."),
]


def cluster_settings(distributed: bool, settings: list[str] | None) -> dict[str, Any] | None:
    if settings and not distributed:
        raise UserError("Here --set describes a cluster, so it needs --distributed. Add that, or leave out --set.")
    if not distributed:
        return None
    from absa_ray.experiments.config.definition import parse_settings

    return parse_settings(settings or [])


class RepeatWarningCommand(TyperCommand):
    """Warns of a flag that is given twice. That is no error, since scripts override a flag by repeating it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(args=list(args))[2]).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                log.warning("%s is given %d times; only the last counts.", option.opts[0], times)
        return super().parse_args(ctx, args)
