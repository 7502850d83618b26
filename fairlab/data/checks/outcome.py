"""Whether the outcome and the truth are read as the analyst means them."""

import difflib
from collections.abc import Iterator

import numpy as np

from fairlab._utils.frames import as_category, counted, fold, kind_of, label, listing, name_some
from fairlab.data.binning import MISSING
from fairlab.data.checks.columns import extremes_text
from fairlab.data.checks.wording import MARK_MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.outcomes import levels_meant
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, UNFAVOURABLE
from fairlab.data.words import answer, means_unknown, tone
from fairlab.results import Caution
from fairlab.stats.estimates import MIN_ROWS

_MANY_BLANKS = 0.2


def about_outcome(dataset: Dataset) -> Iterator[Caution]:
    spec = dataset.spec
    for text, spoils in (*_one_sided(dataset), *_blanks(dataset), *_unfavourable_values(dataset)):
        yield Caution(text, "outcome", [spec.outcome], spoils)
    scored = spec.amount or spec.cutoff is not None
    if scored and dataset.extremes(spec.outcome):
        text = f"{extremes_text(dataset, spec.outcome)} If that is a slip or means unknown, leave that value out."
        yield Caution(text, "extreme", [spec.outcome], spoils=True)
    if absent := [value for value in spec.leave_out if not _occurs(dataset, value)]:
        text = f"{spec.outcome!r} has no value {listing(absent)} to leave out. Check the spelling."
        yield Caution(text, "outcome", [spec.outcome])


def _people(dataset: Dataset, side: str) -> dict[str, int]:
    """By value, commonest first."""
    lines = dataset.outcomes[dataset.outcomes["side"] == side].sort_values("rows", ascending=False, kind="stable")
    return dict(zip(lines["value"], lines["rows"], strict=True))


def _occurs(dataset: Dataset, value: object) -> bool:
    return bool(levels_meant(list(_people(dataset, LEFT_OUT)), value))


def _one_sided(dataset: Dataset) -> Iterator[tuple[str, bool]]:
    spec, values = dataset.spec, dataset.frame[dataset.spec.outcome]
    if spec.amount and values.min() == values.max():
        yield f"{spec.outcome!r} is the same in every row, so no difference can show. Choose another outcome.", True
    elif dataset.has_favourable and dataset.favourable.all() == dataset.favourable.any():
        who, remedy = "Every" if dataset.favourable.all() else "No", "Check the favourable value."
        if spec.cutoff is not None:
            remedy = f"Choose a cut-off between {label(values.min())} and {label(values.max())}."
        yield (
            f"{who} row has the favourable outcome ({dataset.outcome_text}), so no difference can show. {remedy}",
            True,
        )


def _blanks(dataset: Dataset) -> Iterator[tuple[str, bool]]:
    spec = dataset.spec
    if spec.blank is not None or spec.amount:
        return
    if refused := _people(dataset, UNFAVOURABLE).get(MISSING):
        yield (
            f"{spec.outcome!r} is filled in only where it is favourable, so its {counted(refused, 'blank')} "
            "count as unfavourable. If blank means undecided, leave those rows out.",
            False,
        )
    elif (blank := _people(dataset, LEFT_OUT).get(MISSING, 0)) >= max(
        _MANY_BLANKS * (blank + dataset.people), MIN_ROWS
    ):
        yield (
            f"{spec.outcome!r} is blank in {counted(blank, 'row')}, which are left out. "
            "If blank means refused, let it count as unfavourable.",
            True,
        )


def _unfavourable_values(dataset: Dataset) -> Iterator[tuple[str, bool]]:
    """Every value that is not named counts as a refusal, though it may be another spelling of yes, or no answer."""
    spec = dataset.spec
    if spec.amount or spec.cutoff is not None:
        return
    others = {value: rows for value, rows in _people(dataset, UNFAVOURABLE).items() if value != MISSING}
    favourable = list(_people(dataset, FAVOURABLE))

    def with_rows(values: list[str]) -> str:
        return name_some((f"{listing([value])} ({counted(others[value], 'row')})" for value in values), 4)

    codes = {label(code) for code in dataset.extremes(spec.outcome).codes}
    # With one value on each side, however alike they are ("eligible", "ineligible"), neither is a stray spelling.
    spellings = [value for value in others if len(others) > 1 and any(_same_word(value, good) for good in favourable)]
    unknown = [value for value in others if value in codes or means_unknown(value)]
    if spellings:
        yield (
            f"In {spec.outcome!r}, {with_rows(spellings)} counts as unfavourable but looks like "
            f"{listing(favourable, 2)}. If it means the same, make it favourable too.",
            True,
        )
    if unknown:
        yield (
            f"In {spec.outcome!r}, {with_rows(unknown)} counts as unfavourable. If it means unknown, leave it out.",
            True,
        )
    rest = [value for value in others if value not in spellings + unknown]
    # Once the analyst has left a value out, they have been through the list.
    if not spec.leave_out and len({_meaning(value) for value in rest}) > 1:
        yield (
            f"In {spec.outcome!r}, all of {with_rows(rest)} count as unfavourable. "
            "Leave out any that means undecided or withdrawn.",
            False,
        )


def _meaning(value: str) -> str:
    """The same for all the ways to write no, and for all that name a refusal."""
    return "no" if answer(value) < 0 or tone(value) < 0 else fold(value).rstrip(".")


def _same_word(value: str, favourable: str) -> bool:
    one, other = fold(value).rstrip("."), fold(favourable).rstrip(".")
    if one == other or (answer(value) == answer(favourable) != 0) or (tone(value) == tone(favourable) > 0):
        return True
    if tone(value) < 0 or answer(value) < 0 or not (one.isalpha() and other.isalpha()):
        return False
    return other.startswith(one) or one.startswith(other) or difflib.SequenceMatcher(None, one, other).ratio() > 0.8


def about_truth(dataset: Dataset) -> Iterator[Caution]:
    spec, truth = dataset.spec, dataset.truth
    if spec.truth is None or truth is None:
        return
    known, values = truth.notna().to_numpy(), dataset.frame[spec.truth]
    good = truth.fillna(False).to_numpy(dtype=bool)
    others = list(as_category(values[known & ~good]).cat.categories)
    codes = {label(code) for code in dataset.extremes(spec.truth).codes} if kind_of(values) == "number" else set()
    doubts = []
    if not others:
        doubts.append(
            f"Every filled-in {spec.truth!r} is favourable, so errors show on one side only. Fill in the rest."
        )
    elif _is_reversed(dataset, known, good):
        assumed = "is assumed to be" if spec.truth_favourable is None else "is set as"
        doubts.append(
            f"{dataset.truth_text} {assumed} the favourable truth, but seems to be the bad one, which would reverse "
            "every error rate. Check the truth's favourable value."
        )
    if unknown := [value for value in others if value in codes or means_unknown(value)]:
        doubts.append(
            f"In {spec.truth!r}, {listing(unknown)} counts as unfavourable. If it means unknown, {MARK_MISSING}."
        )
    yield from (Caution(text, "truth", [spec.truth], spoils=True) for text in doubts)
    if not unknown and len({_meaning(value) for value in others}) > 1:
        yield Caution(f"In {spec.truth!r}, all of {listing(others, 4)} count as unfavourable.", "truth", [spec.truth])


def _is_reversed(dataset: Dataset, known: np.ndarray, good: np.ndarray) -> bool:
    """Whether yes is taken as favourable in a column such as "defaulted", or the outcome runs against the truth."""
    spec = dataset.spec
    if spec.truth_favourable is None and tone(str(spec.truth)) * answer(label(spec.favourable)) < 0:
        return True
    values, people = dataset.values[known], dataset.design.people(len(dataset))[known]
    favoured = dataset.sign * values > dataset.sign * np.median(values) if spec.amount else values
    table = np.bincount(2 * favoured + good[known], people, 4).reshape(2, 2)
    margins = table.sum(axis=0).prod() * table.sum(axis=1).prod()
    # The signed root of Pearson's chi-square is below -3.
    return bool(np.linalg.det(table) * np.sqrt(people.sum()) < -3 * np.sqrt(margins) < 0)
