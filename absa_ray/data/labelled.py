"""Turn the rows of a labelled file into sentences, and record every problem with its file and line."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from absa_ray.data.annotations import AnnotationReader, with_completeness
from absa_ray.data.labels import label_key
from absa_ray.data.problems import Problem, Severity
from absa_ray.data.readers.rows import Columns, Remark, Row
from absa_ray.data.records import MARKS, Aspect, Category, Sentence, Span, gold_labels
from absa_ray.data.review_status import has_ignored_checks, only_checked
from absa_ray.data.spans.cleaning import clean
from absa_ray.data.spans.resolve import BadRecord, Match, quote, resolve

PARTLY_LABELLED, UNREAD_MARKS = "partly_labelled", "unread_marks"
ONLY_CATEGORIES = (
    "the data labels only aspect categories, and marks no aspect terms. "
    "To learn its categories, pool it with data that marks terms, and train the `extract` model"
)
_NO_TERM = "this {} has no aspect term, so only an extractor learns from it"

_ALL_KINDS = set(MARKS)  # dropping an aspect makes all kinds incomplete: its opinions and category go with it
_clean = lru_cache(maxsize=2)(clean)  # each aspect of a row needs that row's text and the first row's


@dataclass
class LabelledFile:
    path: Path
    sentences: list[Sentence] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # where each sentence first appears
    problems: list[Problem] = field(default_factory=list)

    def report(self, line: int, severity: Severity, kind: str, message: str) -> None:
        self.problems.append(Problem(str(self.path), line, severity, kind, message))

    def for_classification(self) -> "LabelledFile":
        """Keep only the texts that have an aspect to classify, and only those aspects."""
        reduced = zip(map(Sentence.for_classification, self.sentences), self.lines)
        kept = [(one, line) for one, line in reduced if one.aspects]
        problems = [problem for problem in self.problems if problem.kind != PARTLY_LABELLED]
        file = LabelledFile(self.path, [one for one, _ in kept], [line for _, line in kept], problems)
        if not kept and any(sentence.category_names for sentence in self.sentences):
            file.report(1, "error", "nothing_usable", ONLY_CATEGORIES)
        return file


@dataclass
class _TextRows:
    """What all rows of one text say, in the offsets of the first row's spelling of that text."""

    sentence: Sentence
    line: int
    aspects: list[tuple[Aspect, int]] = field(default_factory=list)  # each with its line
    categories: list[Category] = field(default_factory=list)
    opinions: list[Aspect] = field(default_factory=list)
    declared: frozenset[str] | None = None  # the kinds of annotation that the rows declare as completely marked
    incomplete: set[str] = field(default_factory=set)  # the kinds of which an annotation could not be read
    ordinals: dict[Span, int] = field(default_factory=dict)  # the ordinal that selected each span
    # The aspects whose term also occurs in another case, by index in `aspects`, each with its row's text.
    case_ambiguous: dict[int, tuple[Match, str]] = field(default_factory=dict)
    located: list[tuple[str, Span]] = field(default_factory=list)  # each uniquely located aspect, with its row's text


def collect(
    path: Path, rows: Sequence[Row | Remark], label_map: Mapping[str, str], columns: Columns, *, need_labels: bool
) -> LabelledFile:
    """Merge the rows of each text into one sentence. The variants of a robustness test are not merged."""
    file = LabelledFile(path)
    texts: dict[int | str, _TextRows] = {}
    if has_ignored_checks(rows, columns):
        message = "the column `checked` has empty cells, but all rows are used; to leave the unchecked ones out, pass"
        file.report(1, "warning", UNREAD_MARKS, f"{message} {columns.option} checked=checked")
    rows, with_dropped_rows = only_checked(path, rows, columns, need_labels=need_labels)
    for position, row in enumerate(rows):
        if isinstance(row, Remark):
            message = _NO_TERM.format("opinion") if row.kind == "no_target" else f"passed over {row.message}"
            file.report(row.line, "note", row.kind, message)
            continue
        try:
            if row.error:
                raise BadRecord(row.error)
            resolved = resolve(row.record)
        except BadRecord as error:
            file.report(row.line, "error", "bad_record", str(error))
            with_dropped_rows.add(row.clean_text())
            continue
        record = resolved.record
        sentence = Sentence(record.text, (), resolved.tree, record.id, record.variant_of, label_set=columns.label_set)
        key = position if record.variant_of else clean(record.text).text
        text = texts.setdefault(key, _TextRows(sentence, row.line))
        reader = AnnotationReader(row, columns, label_map, partial(file.report, row.line))
        _add_row(text, resolved.matches, reader, need_labels)

    for key, text in texts.items():
        taken = {place for one in text.located for place in _in_clean_text(*one)} if text.case_ambiguous else set()
        aspects = []
        for at, (aspect, line) in enumerate(text.aspects):
            if (ambiguous := text.case_ambiguous.get(at)) and not _rivals_taken(*ambiguous, taken):
                file.report(line, "error", "ambiguous", f"{ambiguous[0].repair}; give its start and end")
                text.incomplete |= _ALL_KINDS
            else:
                aspects.append((aspect, line))
        if key in with_dropped_rows:
            text.incomplete |= _ALL_KINDS
        _report_duplicates(file, [item for item in aspects if columns.label_set.is_scored(item[0].label)])
        sentence = replace(text.sentence, categories=tuple(text.categories), opinions=tuple(text.opinions))
        file.sentences.append(replace(sentence, aspects=tuple(aspect for aspect, _ in aspects)))
        file.lines.append(text.line)
    file.sentences = with_completeness(file.sentences, [(text.declared, text.incomplete) for text in texts.values()])
    if need_labels and not gold_labels(file.sentences):
        if any(sentence.category_names for sentence in file.sentences):
            file.report(1, "warning", "only_categories", ONLY_CATEGORIES)
        elif all(problem.severity == "note" for problem in file.problems):
            causes = list(dict.fromkeys(problem.message for problem in file.problems))
            file.report(1, "error", "nothing_usable", "; ".join(["no labelled aspect can be used", *causes[:3]]))
    file.problems.sort(key=lambda problem: problem.line)
    return file


def _add_row(text: _TextRows, matches: Sequence[Match], reader: AnnotationReader, need_labels: bool) -> None:
    own, first, line = reader.row.record["text"], text.sentence.text, reader.row.line
    if not matches:
        reader.report("note", "no_aspects", "this text has no aspect")
    text.located += [(own, match.spans[0]) for match in matches if len(match.spans) == 1]
    categories, opinions = reader.of_text()
    for at, match in enumerate(matches):
        ordinal = match.asked.ordinal if match.spans and match.asked.start is None else None
        if ordinal is not None and text.ordinals.setdefault(match.spans[0], ordinal) != ordinal:
            message = f"two ordinals of {quote(match.asked.term or '')} select the same word; give its start and end"
            reader.report("error", "ambiguous", message)
            text.incomplete |= _ALL_KINDS
        elif termless := reader.without_term(at, match):
            message = _NO_TERM.format("category" if termless[0] else "opinion")
            reader.report("note", "no_target", str(match.error) if match.no_target else message)
            categories, opinions = categories + termless[0], opinions + termless[1]
        elif aspect := _checked_aspect(own, match, reader, need_labels):
            text.aspects.append((moved_to_spelling(reader.of_aspect(at, aspect), own, first), line))
            if match.rivals:
                text.case_ambiguous[len(text.aspects) - 1] = match, own
        else:
            text.incomplete |= _ALL_KINDS
    text.categories += categories
    text.opinions += [moved_to_spelling(opinion, own, first) for opinion in opinions]
    if (declared := reader.declared()) is not None:
        text.declared = declared if text.declared is None else declared & text.declared
    text.incomplete |= reader.incomplete


def _in_clean_text(text: str, span: Span) -> range:
    return range(*(bisect_left(_clean(text).starts, edge) for edge in span))


def _rivals_taken(match: Match, text: str, taken: set[int]) -> bool:
    """Tell whether other aspects take up the term's other-case occurrences, as with rows for "Food" and "food"."""
    return all(_in_clean_text(text, span).start in taken for span in match.rivals)


def _checked_aspect(text: str, match: Match, reader: AnnotationReader, need_labels: bool) -> Aspect | None:
    """Return the matched aspect with its label, or report why it cannot be used and return None."""
    given, term, label_set = match.asked.label, quote(match.asked.term or ""), reader.columns.label_set
    label = None if given is None else reader.label_map.get(label_key(given))
    if not label_set.is_scored(label):
        message = f"{term} is labelled `conflict`, so it is left out of classification"
        reader.report("note", "conflict_label", message)
        if len(match.spans) == 1 and not match.rivals:
            return Aspect(text[slice(*match.spans[0])], *match.spans[0], label)
    elif match.error:
        reader.report("error", "not_found", match.error)
    elif len(match.spans) > 1:
        message = f"{term} occurs {len(match.spans):,} times; give its start and end, or its ordinal"
        reader.report("error", "ambiguous", message)
    elif given is None and need_labels:
        advice = f"add one, or name the label column with {reader.columns.option} label=NAME"
        reader.report("error", "bad_label", f"{term} has no label; {advice}")
    elif given is not None and label is None:
        known = f"{', '.join(label_set.names[:-1])} or {label_set.names[-1]}"
        advice = "map it with --labels VALUE=LABEL,..., or declare your own labels with --label-set"
        reader.report("error", "bad_label", f"{given!r} is not {known}; {advice}")
    else:
        if match.repair and not match.rivals:
            reader.report("warning", "repair", match.repair)
        start, end = match.spans[0]
        return Aspect(text[start:end], start, end, label)
    return None


def moved_to_spelling(aspect: Aspect, text: str, target: str) -> Aspect:
    """Move an aspect from `text` to `target`, another spelling of the same text, such as one with a leading space."""
    if text == target:
        return aspect
    inside = _in_clean_text(text, (aspect.start, aspect.end))
    start, end = _clean(target).original(inside.start, inside.stop)
    opinions = tuple(moved_to_spelling(opinion, text, target) for opinion in aspect.opinions)
    return replace(aspect, term=target[start:end], start=start, end=end, opinions=opinions)


def _report_duplicates(file: LabelledFile, aspects: Sequence[tuple[Aspect, int]]) -> None:
    seen: dict[Span, tuple[Aspect, int]] = {}
    for aspect, line in aspects:
        first, first_line = seen.setdefault((aspect.start, aspect.end), (aspect, line))
        if first is aspect or (first.opinions, first.category) != (aspect.opinions, aspect.category):
            continue
        term, where = quote(aspect.term), "earlier in this record" if line == first_line else f"in line {first_line}"
        if first.label == aspect.label:
            file.report(line, "warning", "duplicate", f"{term} is a duplicate of an aspect {where}; both are kept")
        else:
            message = f"{term} is {aspect.label} here but {first.label} {where}; both are kept"
            file.report(line, "warning", "conflicting_labels", message)
