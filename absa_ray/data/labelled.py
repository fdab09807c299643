"""Turn the rows of a labelled file into sentences, noting every problem with its file and line."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from absa_ray.data.cleaning import clean
from absa_ray.data.labels import CONFLICT, spelling
from absa_ray.data.readers.rows import Remark, Row
from absa_ray.data.records import Aspect, Sentence, Span
from absa_ray.data.resolve import BadRecord, Match, quote, resolve

Severity = Literal["error", "warning", "note"]

_clean = lru_cache(maxsize=2)(clean)  # of two spellings, for each of their aspects


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int
    severity: Severity  # an error costs data; after a warning the data is used; a note is routine
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


@dataclass
class LabelledFile:
    path: Path
    sentences: list[Sentence] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # where each sentence first appears
    problems: list[Problem] = field(default_factory=list)

    def report(self, line: int, severity: Severity, kind: str, message: str) -> None:
        self.problems.append(Problem(str(self.path), line, severity, kind, message))


def label_spellings(rows: Sequence[Row | Remark]) -> Iterator[str]:
    for row in rows:
        if isinstance(row, Row) and not row.error:
            for aspect in row.record["aspects"]:
                if isinstance(aspect, dict) and aspect.get("label") is not None:
                    yield spelling(aspect["label"])


def collect(
    path: Path, rows: Sequence[Row | Remark], meanings: Mapping[str, str], *, need_labels: bool = True
) -> LabelledFile:
    """Regroup the rows of one text into one sentence; the variants of a robustness test stay apart."""
    file = LabelledFile(path)
    groups: dict[object, tuple[Sentence, int, list[tuple[Aspect, int]]]] = {}
    ordinals: dict[tuple[object, Span], int] = {}
    doubts: dict[tuple[object, int], tuple[Match, str]] = {}
    claims: dict[object, list[tuple[str, Span]]] = {}
    for position, row in enumerate(rows):
        if isinstance(row, Remark):
            file.report(row.line, "note", row.kind, row.message)
            continue
        try:
            if row.error:
                raise BadRecord(row.error)
            resolved = resolve(row.record)
        except BadRecord as error:
            file.report(row.line, "error", "bad_record", str(error))
            continue
        record = resolved.record
        if not record.aspects:
            file.report(row.line, "note", "no_aspects", "a text with no aspects")
        key: object = position if record.variant_of else clean(record.text).text
        sentence = Sentence(record.text, (), resolved.tree, record.id, record.variant_of)
        first, _, aspects = groups.setdefault(key, (sentence, row.line, []))
        claims.setdefault(key, []).extend(
            (record.text, one.spans[0]) for one in resolved.matches if len(one.spans) == 1
        )
        for match in resolved.matches:
            ordinal = match.asked.ordinal if match.spans and match.asked.start is None else None
            if ordinal is not None and ordinals.setdefault((key, match.spans[0]), ordinal) != ordinal:
                message = f"two ordinals of {quote(match.asked.term or '')} fall on one word; give start and end"
                file.report(row.line, "error", "ambiguous", message)
            elif aspect := _aspect(file, row.line, record.text, match, meanings, need_labels):
                aspects.append((_respelt(aspect, record.text, first.text), row.line))
                if match.rivals:
                    doubts[key, len(aspects) - 1] = match, record.text

    for key, (sentence, line, found) in groups.items():
        doubtful, aspects = any((key, at) in doubts for at in range(len(found))), []
        taken = {place for claim in claims[key] for place in _in_clean_text(*claim)} if doubtful else set()
        for at, (aspect, its_line) in enumerate(found):
            if (doubt := doubts.get((key, at))) and not _rivals_taken(*doubt, taken):
                file.report(its_line, "error", "ambiguous", f"{doubt[0].repair}; give its start and end")
            else:
                aspects.append((aspect, its_line))
        _report_repeats(file, aspects)
        if aspects or not need_labels:
            file.sentences.append(replace(sentence, aspects=tuple(aspect for aspect, _ in aspects)))
            file.lines.append(line)
    if need_labels and not file.sentences and all(problem.severity == "note" for problem in file.problems):
        causes = dict.fromkeys(problem.message for problem in file.problems)
        file.report(1, "error", "nothing_usable", "; ".join(["no labelled aspect can be used", *list(causes)[:3]]))
    file.problems.sort(key=lambda problem: problem.line)
    return file


def _in_clean_text(text: str, span: Span) -> range:
    return range(*(bisect_left(_clean(text).starts, edge) for edge in span))


def _rivals_taken(match: Match, text: str, taken: set[int]) -> bool:
    """Rows for "Food" and for "food" each mean their own spelling. `taken` are places in the clean text."""
    return all(_in_clean_text(text, span).start in taken for span in match.rivals)


def _aspect(
    file: LabelledFile, line: int, text: str, match: Match, meanings: Mapping[str, str], need_labels: bool
) -> Aspect | None:
    given, term = match.asked.label, quote(match.asked.term or "")
    label = None if given is None else meanings.get(spelling(given))
    if label == CONFLICT:
        file.report(line, "note", "conflict_label", f"{term} is labelled conflict, and is dropped")
    elif match.no_target:
        file.report(line, "note", "no_target", str(match.error))
    elif match.error:
        file.report(line, "error", "not_found", match.error)
    elif len(match.spans) > 1:
        message = f"{term} occurs {len(match.spans)} times; give its start and end, or its ordinal"
        file.report(line, "error", "ambiguous", message)
    elif given is None and need_labels:
        file.report(
            line, "error", "bad_label", f"{term} has no label of its own; --columns label=NAME names the column"
        )
    elif given is not None and label is None:
        message = f"{given!r} is not negative, neutral or positive; --labels VALUE=LABEL,... maps others"
        file.report(line, "error", "bad_label", message)
    else:
        if match.repair and not match.rivals:
            file.report(line, "warning", "repair", match.repair)
        start, end = match.spans[0]
        return Aspect(text[start:end], start, end, label)
    return None


def _respelt(aspect: Aspect, text: str, target: str) -> Aspect:
    """The same aspect in another spelling of its text, such as one with a trailing space."""
    if text == target:
        return aspect
    inside = _in_clean_text(text, (aspect.start, aspect.end))
    start, end = _clean(target).original(inside.start, inside.stop)
    return Aspect(target[start:end], start, end, aspect.label)


def _report_repeats(file: LabelledFile, aspects: Sequence[tuple[Aspect, int]]) -> None:
    seen: dict[Span, tuple[Aspect, int]] = {}
    for aspect, line in aspects:
        first, first_line = seen.setdefault((aspect.start, aspect.end), (aspect, line))
        if first is aspect:
            continue
        term = quote(aspect.term)
        if first.label == aspect.label:
            file.report(line, "warning", "duplicate", f"{term} repeats line {first_line}; both are kept")
        else:
            message = f"{term} is {aspect.label} here and {first.label} in line {first_line}; both are kept"
            file.report(line, "warning", "conflicting_labels", message)
