"""The task of extracting a text's aspects and classifying them. An extractor also classifies named aspects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from absa_ray.data.category_sets import undecided_categories
from absa_ray.data.labelled import ONLY_CATEGORIES
from absa_ray.data.pool import Data
from absa_ray.data.records import ASPECTS, Aspect, Category, Sentence, SoftTag, gold_labels
from absa_ray.errors import UserError
from absa_ray.evaluation.calibration import Calibration, fit_scale
from absa_ray.evaluation.metrics import ACCURACY, EXTRACTION_METRICS, LABELLED_F1, MACRO_F1, SplitResults
from absa_ray.evaluation.span_matching import SpanMatches, confidences, marks_spans, opinion_confidences
from absa_ray.models.base import to_device
from absa_ray.models.extractor.base import Tagging
from absa_ray.models.extractor.spans import Candidate, non_overlapping
from absa_ray.models.prefetch import prefetch
from absa_ray.tasks import decoding
from absa_ray.tasks.base import SplitOutput, Task
from absa_ray.tasks.decoding import AnyExtractor, CategoryCandidate
from absa_ray.tasks.explanations import explain_aspect
from absa_ray.tasks.forward import FeaturizedSentences, prediction_batches
from absa_ray.tasks.gold_aspects import GoldAspects
from absa_ray.tasks.outputs import NO_HOOKS, PLAIN, AspectOutput, Hooks, ModelOutput, Options
from absa_ray.tasks.unnamed_opinions import decode_unnamed
from absa_ray.text.covering import covering_windows, marked_windows
from absa_ray.text.windows import Window, with_targets


@dataclass
class _TextCandidates:
    """The candidates from all the windows of one text, before they are merged."""

    text: str
    aspects: list[AspectOutput] = field(default_factory=list)
    categories: list[CategoryCandidate] = field(default_factory=list)
    soft_tags: list[SoftTag] = field(default_factory=list)
    opinions: list[AspectOutput] = field(default_factory=list)

    def merged(self) -> ModelOutput:
        """Merge the windows. Of overlapping aspects, or of different labels for one category, the likeliest wins."""
        spans = {Candidate(*one.aspect.span, one.aspect.confidence or 0): one for one in self.aspects}
        aspects = [spans[span] for span in non_overlapping(list(spans), 0)]
        named = {one.aspect.category for one in aspects}
        labels = {name: label for _, name, label in sorted(self.categories) if name not in named}
        categories = tuple(Category(name, labels[name]) for name in sorted(labels))
        opinions = sorted(self.opinions, key=lambda one: one.aspect.span)
        return ModelOutput(aspects, categories, tuple(sorted(self.soft_tags)), opinions)


class Extraction(Task):
    name = "extracts aspects"
    extracts = True
    objective = LABELLED_F1
    metrics = (*EXTRACTION_METRICS, ACCURACY, MACRO_F1)

    def select(self, data: Data) -> Data:
        return data

    def check(self, name: str, train: Sequence[Sentence], dev: Sequence[Sentence]) -> None:
        if not gold_labels(train) and any(sentence.category_names for sentence in train):
            raise UserError(f"{name}: {ONLY_CATEGORIES}.")
        for split, sentences in (("training", train), ("dev", dev)):
            if sentences and not gold_labels(filter(marks_spans, sentences)):
                raise UserError(
                    f"{name} marks only some aspects of its {split} texts, so an extractor cannot learn which words "
                    "are not aspects. Pool it with data that marks all aspects, or train `gdd`, which classifies the "
                    "aspects that you name."
                )

    def windows(self, sentences: Sequence[Sentence], per_sentence: bool = False) -> list[Window]:
        pairs = zip(sentences, undecided_categories(sentences))
        return [window for one, undecided in pairs for window in marked_windows(one, undecided, per_sentence)]

    def weight(self, window: Window) -> int:
        return 1

    def classify(self, model: Any, sentences: Sequence[Sentence], options: Options, hooks: Hooks) -> list[ModelOutput]:
        return FeaturizedSentences(model, sentences, decoding.decode_annotations).classify(options, hooks)

    @torch.no_grad()
    def extract(
        self,
        model: AnyExtractor,
        sentences: Sequence[Sentence],
        options: Options = PLAIN,
        hooks: Hooks = NO_HOOKS,
        gold: GoldAspects | None = None,
    ) -> list[ModelOutput]:
        model.eval()
        texts = [_TextCandidates(sentence.text) for sentence in sentences]
        covered = [(at, w) for at, one in enumerate(sentences) for w in covering_windows(one, model.per_sentence)]

        def prepare(members: list[int]) -> tuple[Sequence[int], Sequence[Window], Any]:
            indices, windows = zip(*(covered[at] for at in members))
            return indices, windows, model.prepare_tagging(windows)

        batches = prediction_batches([window for _, window in covered], model.device)
        for indices, windows, prepared in prefetch(prepare, batches, model.device):
            hooks.pause()
            tagging, owners = model.tag(to_device(prepared, model.device)), [texts[at] for at in indices]
            if gold:
                gold.classify(indices, windows, tagging)
            for owner, categories in zip(owners, decoding.decode_categories(model, tagging)):
                owner.categories += categories
            if options.soft_tags:
                for owner, tags in zip(owners, decoding.decode_soft_tags(model, tagging, windows)):
                    owner.soft_tags += tags
            spans = decoding.decode_aspects(model, tagging, windows)
            hooks.count(sum(map(len, spans)))
            own_texts, aspects = [one.text for one in owners], [list[Aspect]() for _ in windows]
            for row, output in _classify_spans(model, tagging, windows, spans, own_texts, options):
                owners[row].aspects.append(output)
                aspects[row].append(output.aspect)
            opinions = list(decode_unnamed(model, tagging, windows, own_texts, aspects, options))
            hooks.count(len(opinions))
            for row, output in opinions:
                owners[row].opinions.append(output)
        return [text.merged() for text in texts]

    def evaluator(self, model: AnyExtractor, sentences: Sequence[Sentence]) -> Callable[[], SplitOutput]:
        marks = model.marks - {model.aspect_kind} | {ASPECTS}

        def annotated(gold: Sentence, output: ModelOutput) -> Sentence:
            aspects = tuple(one.aspect for one in output.aspects)
            bare = Sentence(gold.text, aspects, id=gold.id, source=gold.source, label_set=gold.label_set)
            opinions = tuple(one.aspect for one in output.opinions)
            return replace(bare, categories=output.categories, opinions=opinions, complete=marks)

        @torch.no_grad()
        def run() -> SplitOutput:
            outputs = self.extract(model, sentences, gold=(gold := GoldAspects(model, sentences)))
            return SplitOutput(gold.logits(), list(map(annotated, sentences, outputs)))

        return run

    def calibrate(self, sentences: Sequence[Sentence], output: SplitOutput, labels: Sequence[str]) -> Calibration:
        scale = fit_scale(*confidences(sentences, output.extracted))
        of_opinions, right = opinion_confidences(sentences, output.extracted)
        opinion_scale = fit_scale(of_opinions, right) if len(right) else None
        return super().calibrate(sentences, output, labels)._replace(confidence=scale, opinion_confidence=opinion_scale)

    def predictions(self, sentences: Sequence[Sentence], output: SplitOutput, labels: Sequence[str]) -> SplitResults:
        matches = SpanMatches.of(sentences, output.extracted)
        return replace(super().predictions(sentences, output, labels), span_matches=matches)


def _classify_spans(
    model: AnyExtractor,
    tagging: Tagging,
    windows: Sequence[Window],
    spans: Sequence[Sequence[Candidate]],
    texts: Sequence[str],
    options: Options,
) -> Iterator[tuple[int, AspectOutput]]:
    """Yield each span's window index and output. Spans are batched again, since a window may hold any number."""
    parts = [
        (row, part)
        for row, window in enumerate(windows)
        for part in with_targets(window, [((span.first, span.last), at) for at, span in enumerate(spans[row])])
    ]
    for members in prediction_batches([part for _, part in parts], model.device):
        rows, group = zip(*(parts[at] for at in members))
        output = model.classify_tagged(tagging, rows, group, options.explain)
        targets = [(row, part, target) for row, part in zip(rows, group) for target in range(len(part.targets))]
        annotated = decoding.decode_annotations(model, output, group, options)
        results = zip(targets, output.logits.float().cpu().numpy(), annotated)
        for at, ((row, part, target), logits, annotations) in enumerate(results):
            span, text = spans[row][part.aspects[target]], texts[row]
            start, end = part.spans[span.first][0], part.spans[span.last - 1][1]
            aspect = Aspect(text[start:end], start, end, model.labels[logits.argmax()], confidence=span.probability)
            explanation = (
                explain_aspect(part, target, output.explanation, at, (), options.matrices) if options.explain else None
            )
            yield row, AspectOutput(annotations.on(aspect, text), logits, explanation)
