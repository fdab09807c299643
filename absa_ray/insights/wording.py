"""The findings in plain sentences, which the page, the workbook and the terminal share."""

from collections import Counter
from datetime import date

from absa_ray.insights.differences import LEAST_REVIEWS, Contrast
from absa_ray.insights.findings import NEGATIVE, Findings
from absa_ray.insights.ratings import Scale
from absa_ray.insights.reviews import BLANK, FAILED, NO_ASPECT, OTHER_LANGUAGE, REPEATED
from absa_ray.insights.topics import OTHER


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: int, noun: str = "review") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def month_name(month: str) -> str:
    return f"{date.fromisoformat(f'{month}-01'):%b %Y}"


def sentence_parts(contrast: Contrast, found: Findings) -> tuple[str, str, str]:
    """The claim, and the figures inside and outside."""
    inside, outside = contrast.shares
    if contrast.kind == "group":
        where, rest = f"where {found.export.columns['group']} is {contrast.value}", "elsewhere"
    else:
        month = month_name(contrast.value)
        where, rest = (f"in {month}", "in other months") if contrast.kind == "month" else (f"since {month}", "before")
    verb, whole = ("comes up", "reviews") if contrast.measure == "mention" else ("is criticised", "reviews about it")
    return (
        f"“{contrast.topic}” {verb} {'more' if inside > outside else 'less'} often {where}",
        f"{percent(inside)} of {contrast.inside[1]:,} {whole}",
        f"{percent(outside)} {rest}",
    )


def sentence(contrast: Contrast, found: Findings) -> str:
    return "{}: {}, against {}.".format(*sentence_parts(contrast, found))


def mean_rating(mean: float, scale: Scale) -> str:
    if scale.is_yes_or_no:
        return f"{mean:.0%} yes"
    return f"{mean:.1f} stars" if scale.high == 5 else f"{mean:.1f} out of {scale.high:g}"


def coverage(found: Findings) -> list[str]:
    """What became of each row."""
    statuses, reviews = found.statuses, found.reviews
    lines = [
        f"{found.export.name} has {counted(statuses.total(), 'row')}. Left out: {statuses[BLANK]:,} blank, "
        f"{statuses[REPEATED]:,} repeated and {statuses[FAILED]:,} failed.",
        *found.export.source,
        f"Of the {counted(len(reviews))} read, {statuses[NO_ASPECT]:,} had no aspect that the model could find: "
        "no part, feature or side of the product is named.",
    ]
    if (languages := found.export.other_languages) is not None:
        others = ", ".join(f"{name} {count:,}" for name, count in Counter(languages).most_common(5))
        fate = "They are counted, as asked, and likely misread."
        if statuses[OTHER_LANGUAGE]:
            fate = "They are left out too, and the workbook lists them; --keep-other-languages counts them."
        lines.append(
            f"The model's languages, by their codes: {', '.join(found.manifest.data.languages)}. Reviews that seem "
            f"to be in another language: {len(languages):,}" + (f" ({others}). {fate}" if others else ".")
        )
    else:
        lines.append("The model does not say which languages it has learnt, so the reviews' were not checked.")
    for column, what, use in (("month", "date", "trends"), ("stars", "rating", "ratings")):
        if column in reviews and (missing := int(reviews[column].isna().sum())):
            lines.append(f"No {what} could be read for {counted(missing)}, which the {use} leave out.")
    if (scale := found.export.scale) and reviews["stars"].nunique() > 1 and reviews["stars"].min() < scale.middle:
        lowest = reviews.index[reviews["stars"] == reviews["stars"].min()]
        unseen = 1 - lowest.isin(found.mentions["review"][found.mentions["label"] == NEGATIVE]).mean()
        rating = "no" if scale.is_yes_or_no else f"{reviews['stars'].min():g} out of {scale.high:g}"
        lines.append(
            f"In {percent(unseen)} of the {counted(len(lowest))} with the lowest rating, no complaint was found. "
            f"That rating is {rating}."
        )
    if other := found.overall.get(OTHER):
        share = percent(other.mentions / len(found.mentions))
        lines.append(f"Of {counted(len(found.mentions), 'mention')}, {share} fit no topic, and are under “{OTHER}”.")
    return lines


def cautions(found: Findings) -> list[str]:
    manifest = found.manifest
    lines = [
        "A model found and judged every mention, and it makes mistakes: it misses some, invents some and gives some "
        "the wrong feeling. Read the quotes before you act on a number.",
        "A complaint that names nothing, such as “it stopped working”, is often missed where praise such as “works "
        "well” is not. So the picture may be rosier than the reviews.",
        "A range is a 95% interval. It covers the chance in which reviews happened to be written, not the model's "
        "errors, nor the customers who wrote nothing.",
    ]
    if found.parts:
        lines.append(
            f"{counted(found.compared, 'comparison')} were made, among topics, groups and months of "
            f"{LEAST_REVIEWS} reviews or more. If nothing differed, chance would put even one on the list at most one "
            "time in twenty. A difference that is not listed may still be real."
        )
    if found.ratings:
        lines.append(
            f"Ratings are from the column {found.export.columns['stars']}. They go with a complaint; that does not "
            "show that it causes them, or what mending it would gain."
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
