"""Arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

DATA_HELP = "A benchmark's name, 'sample', a file, or a folder of train/dev/test files. A+B pools two."

Model = Annotated[str, Argument(help="A bundle, or a run's folder or URI, which stands for its best bundle.")]
Columns = Annotated[str | None, Option(help="Which column holds what, as in text=Body,term=Topic,label=Mood.")]
Labels = Annotated[str | None, Option(help="What label values mean, as in 0=negative,1=positive.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Go on without the rows that have errors.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Precision = Annotated[str, Option(help="The encoder's number format: float32, or the faster bfloat16 or int8.")]
Device = Annotated[str, Option(help="cpu or cuda.")]
