"""The findings in plain sentences, which the page, the workbook and the terminal share."""

from collections import Counter
from datetime import date

from absa_ray.data.problems import counted
from absa_ray.inference.topics import OTHER
from absa_ray.insights.differences import LEAST_REVIEWS, Contrast
from absa_ray.insights.findings import NEGATIVE, Findings
from absa_ray.insights.ratings import Scale
from absa_ray.insights.reviews import BLANK, FAILED, NO_ASPECT, OTHER_LANGUAGE, REPEATED

_ONLY_NAMED = (
    "This model has not learnt opinions that name nothing, such as “it stopped working”, so it misses many complaints. "
    "A newly trained general-small finds them."
)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 <= share < 1 else f"{share:.0%}"


def month_name(month: str) -> str:
    return f"{date.fromisoformat(f'{month}-01'):%b %Y}"


def sentence_parts(contrast: Contrast, findings: Findings) -> tuple[str, str, str]:
    """Return a difference's claim, its figure for the chosen reviews, and its figure for the rest."""
    inside, outside = contrast.shares
    if contrast.kind == "group":
        where, rest = f"where {findings.export.columns['group']} is {contrast.value}", "elsewhere"
    else:
        month = month_name(contrast.value)
        where, rest = (f"in {month}", "in other months") if contrast.kind == "month" else (f"since {month}", "before")
    verb, whole = ("comes up", "reviews") if contrast.measure == "mention" else ("is criticised", "reviews about it")
    return (
        f"“{contrast.topic}” {verb} {'more' if inside > outside else 'less'} often {where}",
        f"{percent(inside)} of {contrast.inside[1]:,} {whole}",
        f"{percent(outside)} {rest}",
    )


def sentence(contrast: Contrast, findings: Findings) -> str:
    return "{}: {}, against {}.".format(*sentence_parts(contrast, findings))


def mean_rating(mean: float, scale: Scale) -> str:
    if scale.is_yes_or_no:
        return f"{mean:.0%} yes"
    return f"{mean:.1f} stars" if scale.high == 5 else f"{mean:.1f} out of {scale.high:g}"


def coverage(findings: Findings) -> list[str]:
    """Say how many rows were counted, and why the others were not."""
    statuses, reviews = findings.statuses, findings.reviews
    lines = [
        f"{findings.export.name} has {counted(statuses.total(), 'row')}. Left out: {statuses[BLANK]:,} blank, "
        f"{statuses[REPEATED]:,} repeated and {statuses[FAILED]:,} failed.",
        *findings.export.source,
        f"Of the {counted(len(reviews), 'review')} read, {statuses[NO_ASPECT]:,} had no mention that the model "
        "could find. A mention is a part or feature that a review names"
        + (", or an opinion that names none." if findings.manifest.extracts_unnamed else "."),
    ]
    if (languages := findings.export.other_languages) is not None:
        others = ", ".join(f"{count:,} in {name}" for name, count in Counter(languages).most_common(5))
        fate = "They are counted, as asked, but the model has probably misread them."
        if statuses[OTHER_LANGUAGE]:
            fate = "Such reviews are left out, and listed in the workbook. To count them, pass --keep-other-languages."
        seen = "No review seemed to be in another."
        if others:
            seen = f"{counted(len(languages), 'review')} seemed to be in another ({others}). {fate}"
        lines.append(f"The model was trained on these languages: {', '.join(findings.manifest.data.languages)}. {seen}")
    else:
        lines.append("The model does not record its languages, so the language of the reviews was not checked.")
    for column, what, use in (("month", "date", "trends"), ("stars", "rating", "ratings")):
        if column in reviews and (missing := int(reviews[column].isna().sum())):
            lines.append(f"No {what} could be read for {counted(missing, 'review')}, which the {use} leave out.")
    if (scale := findings.export.scale) and reviews["stars"].nunique() > 1 and reviews["stars"].min() < scale.middle:
        lowest = reviews.index[reviews["stars"] == reviews["stars"].min()]
        unseen = 1 - lowest.isin(findings.mentions["review"][findings.mentions["label"] == NEGATIVE]).mean()
        rating = "no" if scale.is_yes_or_no else f"{reviews['stars'].min():g} out of {scale.high:g}"
        lines.append(
            f"In {percent(unseen)} of the {counted(len(lowest), 'review')} with the lowest rating "
            f"({rating}), the model found no complaint."
        )
    if other := findings.overall.get(OTHER):
        share = percent(other.mentions / len(findings.mentions))
        lines.append(f"Of {counted(len(findings.mentions), 'mention')}, {share} fit no topic, and are under “{OTHER}”.")
    return lines


def cautions(findings: Findings) -> list[str]:
    """Say how far the findings can be trusted. The last line names the model."""
    manifest = findings.manifest
    lines = [
        "The mentions and their sentiment come from a model, which makes mistakes: it misses some mentions, "
        "invents some and gives some the wrong sentiment. Read the quotes before you act on a number.",
        *[_ONLY_NAMED] * (not manifest.extracts_unnamed),
        "A range is a 95% confidence interval. It allows for having only a sample of reviews, but not for the model's "
        "errors or for customers who wrote nothing.",
    ]
    if findings.parts:
        lines.append(
            f"The analysis made {counted(findings.compared, 'comparison')}, among topics, groups and months with "
            f"{LEAST_REVIEWS} reviews or more. If nothing really differed, the chance of listing any difference would "
            "be at most 1 in 20. A difference that is not listed may still be real."
        )
    if findings.ratings:
        lines.append(
            f"Ratings are from the column {findings.export.columns['stars']}. If reviews with a complaint have lower "
            "ratings, that does not show that the complaint is the cause, or how much fixing it would gain."
        )
    if manifest.ordered:
        lines.append(
            f"The model's grades are {', '.join(manifest.declared_labels)}. Those below the middle count as negative "
            "here, and those above it as positive. The table of mentions has each one's grade."
        )
    model = manifest.provenance()
    return [
        *lines,
        f"The model is {model['model']} {model['version']} on {model['encoder']}, trained on {manifest.data.name}.",
    ]
