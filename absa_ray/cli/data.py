"""The `data` and `parser` commands."""

import json
from collections import Counter
from dataclasses import replace
from typing import Annotated

from typer import Argument, Exit, Typer

from absa_ray.cli.options import DATA_HELP, AsJson, Columns, LabelNames, Labels, Ordered, SkipInvalid
from absa_ray.cli.terminal import printable, show_tables

data = Typer(help="Fetch, check and convert data.", no_args_is_help=True)
parser = Typer(help="Install a dependency parser's model.", no_args_is_help=True)

_NOTES_SHOWN = 3  # of each routine kind


@data.command()
def fetch(
    name: Annotated[str, Argument(help="Such as rest14, lap14, mams, rest16 or aste-14res; docs/data.md lists all.")],
) -> None:
    """Download a benchmark into ABSA_RAY_DATA and verify its checksums."""
    from absa_ray.data import benchmarks

    for split, path in benchmarks.fetch(name).items():
        print(f"{split}: {path}")


@data.command()
def check(
    source: Annotated[str, Argument(metavar="D", help=DATA_HELP)],
    as_json: AsJson = False,
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
) -> None:
    """Count what the data holds and list its problems. Exits with 2 if any is an error."""
    from absa_ray.data.dataset import ReadOptions
    from absa_ray.data.labels import parse_set
    from absa_ray.data.pool import read_data
    from absa_ray.data.records import USUAL_LABELS
    from absa_ray.data.summary import summarise
    from absa_ray.io.tables import Table

    dataset = read_data(source, ReadOptions(columns, labels, parse_set(label_set, ordered) or USUAL_LABELS))
    summary = summarise(dataset)
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        rows = [
            {
                "split": split,
                "sentences": counts["sentences"],
                "aspects": counts["aspects"],
                **counts["labels"],
            }
            | {
                name: " / ".join(f"{value:g}" for value in counts[name].values())
                for name in ("words", "aspects_per_sentence")
            }
            | {
                name: (len(found) if isinstance(found, dict) else found) or None
                for name, found in counts["for_finding"].items()
                if name != "marks_all"
            }
            for split, counts in summary["splits"].items()
        ]
        show_tables([Table.of(dataset.name, rows, "Ranges are minimum / median / maximum.")])
        seen: Counter[str] = Counter()
        for problem in dataset.problems:
            seen[problem.kind] += 1
            if problem.severity != "note" or seen[problem.kind] <= _NOTES_SHOWN:
                print(printable(f"{problem.severity}: {problem}"))
        counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in seen.items())
        print(f"{summary['errors']} errors. " + (f"In all: {counts}. --json lists every note." if seen else ""))
    if summary["errors"]:
        raise Exit(2)


@data.command()
def convert(
    file: Annotated[str, Argument(help="A file in any format that is read, with or without labels.")],
    columns: Columns = None,
    labels: Labels = None,
    label_set: LabelNames = None,
    ordered: Ordered = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Print the file's sentences as JSON Lines, with offsets resolved."""
    from absa_ray.data.dataset import ReadOptions, read_dataset
    from absa_ray.data.labels import parse_set
    from absa_ray.data.records import USUAL_LABELS

    dataset = read_dataset(
        file, ReadOptions(columns, labels, parse_set(label_set, ordered) or USUAL_LABELS), need_labels=False
    )
    dataset.require_valid(skip_invalid=skip_invalid)
    # A file with any opinion or category is taken to mark all of them, wherever it does not say otherwise.
    further = any(
        one.opinions or one.categories or any(aspect.opinions or aspect.category for aspect in one.aspects)
        for one in dataset.sentences
    )
    for sentence in dataset.sentences:
        marks = {"marks_all": sorted(sentence.complete)} if further else {}
        print(json.dumps(replace(sentence, label_set=USUAL_LABELS).to_record() | marks, ensure_ascii=False))


@parser.command()
def install(
    name: Annotated[str, Argument(help="spacy, stanza, spacy:MODEL or stanza:LANGUAGE.")] = "spacy",
) -> None:
    """Install a parser's model, or a spaCy model for its word vectors."""
    from absa_ray.text.parsers import full_name, install_parser

    install_parser(name)
    print(f"{full_name(name)} is installed.")
