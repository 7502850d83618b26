"""What fairlab asks about a table before any finding, and the cautions that remain once it is answered.

A question is for input with two readings that give different figures. A caution is a true limit of a right result.
Cautions go into reports, so they quote no value that only a few people hold.
"""

import difflib
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import kind_of
from fairlab._utils.text import counted, fold, label, listing, name_some
from fairlab.data.binning import FEW_VALUES, MISSING
from fairlab.data.columns import (
    Tally,
    answer,
    is_age,
    is_constant,
    is_id,
    means_unknown,
    mistyped,
    named_as_id,
    tone,
    words_of,
)
from fairlab.data.grounds import DECIDES, SAMPLE_ROWS, Coded
from fairlab.data.groups import People
from fairlab.data.rows import known_levels, levels_meant
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, UNFAVOURABLE
from fairlab.errors import Question
from fairlab.results import Caution
from fairlab.stats.estimates import MIN_ROWS

_MANY_BLANKS = 0.2
_MOST_CODES = 300  # whole numbers with more values than this are surely a quantity
_HARMLESS_LEVELS = 30  # as this many categories, numbers still tell who is alike
_MOST_ROWS_AN_ID, _MOST_ROWS_A_PERSON = 50, 10
_FEW_CLUSTERS, _TOO_FEW_CLUSTERS = 10, 5
_COUNT_NAMES = {"n", "count", "counts", "freq", "frequency", "people", "headcount"}
_UNDECIDED = {"withdrawn", "withdrew", "pending", "incomplete", "cancelled", "canceled", "undecided", "open"}
# Two units: no amount lies within the first factor, and the medians on its two sides differ by the second.
_EMPTY_BETWEEN, _UNITS_APART = 3, 10


def open_questions(everyone: People) -> list[Question]:
    """The most basic first. Answering one may settle or change the others."""
    sample = everyone.excerpt(SAMPLE_ROWS)
    return [
        *_ask_count(sample),
        *_ask_blanks(everyone),
        *_ask_outcome_values(everyone),
        *_ask_units(sample),
        *_ask_pool(everyone),
        *_ask_truth(everyone),
        *_ask_groups(everyone),
        *_ask_types(everyone),
        *_ask_cluster(sample),
    ]


def _as_is(*names: str) -> dict[str, list[str]]:
    return {"as_is": list(names)}


def _open_columns(people: People) -> list[str]:
    """The columns that the Spec neither gives a role, ignores, nor takes as they stand."""
    spec = people.spec
    settled = {*spec.ignore, *spec.as_is, *(spec.features or ())}
    names = [name for name in people.frame if spec.role(name) in ("feature", "ignored") and name not in settled]
    return [name for name in names if kind_of(people.frame[name]) != "vector"]


def _are_whole(values: pd.Series) -> bool:
    return kind_of(values) == "number" and bool(((values >= 0) & (values % 1 == 0)).all())


def _ask_count(sample: People) -> Iterator[Question]:
    """In a table of counts the other columns list every combination once, which people drawn by chance never do."""
    spec, frame, rows = sample.spec, sample.frame, len(sample)
    if spec.count or spec.weight or spec.id or spec.amount or rows < 4:
        return
    columns = {name: values for name, values in frame.items() if kind_of(values) != "vector"}
    distinct = {name: values.nunique(dropna=False) for name, values in columns.items()}
    varied = [name for name in distinct if rows / 2 < distinct[name] < rows]
    for name in _open_columns(sample):
        values, others = frame[name], [other for other in distinct if other != name and distinct[other] < rows]
        named, cells = name.lower() in _COUNT_NAMES, prod(distinct[other] for other in others)
        telling = named or 4 * rows >= 3 * cells or rows**2 >= 14 * cells
        if not (telling and others and set(varied) <= {name} and _are_whole(values) and values.max() > 1):
            continue
        # Beside a key, such as a vacancy's, rows differ by design and not because they were counted.
        keyed = spec.pool is not None or max(distinct[other] for other in others) > _MOST_CODES
        if (named or not keyed) and not frame.duplicated(others).any() and not is_id(name, values):
            choices = {
                f"Yes, the rows stand for {int(values.sum()):,} people": {"count": name},
                "No, each row is one person": _as_is(name),
            }
            question = f"Does {name!r} count people? The other columns list each combination once."
            yield Question(question, "count", choices, [name])


def _outcomes(people: People, side: str) -> dict[str, int]:
    """The people by value, commonest first."""
    lines = people.outcomes[people.outcomes["side"] == side].sort_values("rows", ascending=False, kind="stable")
    return dict(zip(lines["value"], lines["rows"], strict=True))


def _refusals(people: People) -> dict[str, int]:
    """The same, for the values that count as unfavourable because they are not named."""
    if people.spec.amount or people.spec.cutoff is not None:
        return {}
    return {value: rows for value, rows in _outcomes(people, UNFAVOURABLE).items() if value != MISSING}


def _ask_blanks(everyone: People) -> Iterator[Question]:
    spec, blank = everyone.spec, _outcomes(everyone, LEFT_OUT).get(MISSING, 0)
    if spec.blank is None and not spec.amount and blank >= max(_MANY_BLANKS * (blank + everyone.people), MIN_ROWS):
        choices = {"Undecided or unknown": {"blank": LEFT_OUT}}
        for side in (UNFAVOURABLE, FAVOURABLE):
            values = listing(_outcomes(everyone, side), 2)
            choices[f"The same as {values}" if values else side.capitalize()] = {"blank": side}
        question = f"{spec.outcome!r} is blank in {counted(blank, 'row')}. What does a blank mean?"
        yield Question(question, "blank", choices, [spec.outcome], "outcome")


def _ask_outcome_values(everyone: People) -> Iterator[Question]:
    """Every value that is not named counts as a refusal, though it may be another spelling of yes, or no decision."""
    spec, name, refusals = everyone.spec, everyone.spec.outcome, _refusals(everyone)
    if name in spec.as_is:
        return
    codes = [label(code) for code in everyone.extremes(name).codes]
    if spec.amount or spec.cutoff is not None:
        if codes:
            choices = {"Unknown: leave those rows out": {"leave_out": codes}, "A real figure": _as_is(name)}
            question = f"{name!r} has {listing(codes, 3)}, far from its other values. Is that a code for unknown?"
            yield Question(question, "leave_out", choices, [name], "extreme")
        return

    def with_rows(values: Sequence[str]) -> str:
        return name_some((f"{listing([value])} ({counted(refusals[value], 'row')})" for value in values), 6)

    favourable, as_refusals = list(_outcomes(everyone, FAVOURABLE)), {"Count as unfavourable": _as_is(name)}
    # With one value on each side, however alike they are ("eligible", "ineligible"), neither is a stray spelling.
    spellings = [value for value in refusals if len(refusals) > 1 and any(_same_word(value, v) for v in favourable)]
    said = {value: spec.value_label(name, value) or value for value in refusals}
    undecided = [v for v in refusals if v in codes or means_unknown(said[v]) or words_of(said[v]) & _UNDECIDED]
    bare = [value for value in refusals if not any(map(str.isalpha, said[value]))]
    if spellings:
        choices = {"Yes, favourable too": {"favourable": [*several(spec.favourable), *spellings]}} | as_refusals
        question = f"In {name!r}, does {with_rows(spellings)} mean the same as {listing(favourable, 2)}?"
        yield Question(question, "favourable", choices, [name], "outcome")
    elif undecided and len(undecided) < len(refusals):
        choices = {"No decision: leave those rows out": {"leave_out": undecided}} | as_refusals
        question = f"In {name!r}, is {with_rows(undecided)} an unfavourable decision, or no decision?"
        yield Question(question, "leave_out", choices, [name], "outcome")
    elif len(bare) > 1 and not spec.leave_out:  # whoever has left a value out has been through the list
        alone = {f"Only {value}": {"leave_out": [v for v in refusals if v != value]} for value in bare[:2]}
        question = (
            f"Which of {with_rows(list(refusals))} in {name!r} are unfavourable decisions? "
            "Any that means withdrawn or undecided must be left out."
        )
        yield Question(question, "leave_out", alone | {"All of them": _as_is(name)}, [name], "outcome")


def _same_word(value: str, favourable: str) -> bool:
    one, other = fold(value).rstrip("."), fold(favourable).rstrip(".")
    if one == other or (answer(value) == answer(favourable) != 0) or (tone(value) == tone(favourable) > 0):
        return True
    if tone(value) < 0 or answer(value) < 0 or not (one.isalpha() and other.isalpha()):
        return False
    return other.startswith(one) or one.startswith(other) or difflib.SequenceMatcher(None, one, other).ratio() > 0.8


def _ask_units(sample: People) -> Iterator[Question]:
    """Hourly and yearly pay in one column fall into two heaps with nothing between them."""
    spec, people = sample.spec, sample.design.people(len(sample))
    if not spec.amount or spec.outcome in spec.as_is:
        return
    tally = Tally.of(sample.values, people)
    tally = tally.where(tally.values > 0)
    if len(tally.values) < MIN_ROWS:
        return
    least = max(0.02, MIN_ROWS / 2 / tally.total)
    steps = tally.quantiles(np.linspace(least, 1 - least, 200))
    jump = int(np.argmax(steps[1:] / steps[:-1]))
    high = tally.values > steps[jump]
    if steps[jump + 1] < _EMPTY_BETWEEN * steps[jump] or min(high.sum(), (~high).sum()) < 3:
        return
    small, large = (tally.where(side).quantiles(0.5) for side in (~high, high))
    if large < _UNITS_APART * small:
        return
    below, above = people * (sample.values > 0) * (sample.values <= steps[jump]), people * (sample.values > steps[jump])
    columns = [Coded.of(values) for _, values in sample.frame.items() if kind_of(values) != "vector"]
    columns = [column for column in columns if len(column.levels) <= FEW_VALUES and column.name not in spec.protected]
    telling = {column.errors_removed(column.people(below), column.people(above)): column for column in columns}
    question = f"{spec.outcome!r} holds amounts of about {float(small):,.0f} and of about {float(large):,.0f}"
    choices, names = {}, [spec.outcome]
    if telling and max(telling) >= DECIDES:
        basis = telling[max(telling)]
        question, names = f"{question}, depending on {basis.name!r}", [*names, basis.name]
        choices = {f"Analyse only {label(v)}": {"only": {basis.name: [label(v)]}} for v in basis.levels}
    question += ". Are those two units, such as hourly and yearly pay? If so, analyse one at a time or convert them."
    yield Question(question, "only", choices | {"They are one unit": _as_is(spec.outcome)}, names, "units")


def _ask_pool(everyone: People) -> Iterator[Question]:
    """Where the outcome numbers the rows of each value of a column from 1, it is a place in that pool."""
    spec, frame = everyone.spec, everyone.frame
    places = frame[spec.outcome]
    if spec.pool or spec.cluster or spec.count or not _are_whole(places.iloc[:SAMPLE_ROWS]):
        return
    if places.min() != 1 or not 2 < places.max() <= len(places) / 2 or len(places) < MIN_ROWS:
        return
    if (places == 1).sum() < 0.8 * places.value_counts().max():  # every pool has a first place
        return
    for name in _open_columns(everyone):
        pools = places.groupby(frame[name], observed=True).agg(["size", "sum"])
        ranked = pools["size"][(pools["size"] > 2) & (pools["sum"] == pools["size"] * (pools["size"] + 1) / 2)]
        if len(ranked) > 1 and ranked.sum() >= 0.8 * len(places) and not frame[name].hasnans:
            choices = {"Yes, compare people within each": {"pool": name}, "No": _as_is(name)}
            question = f"{spec.outcome!r} counts from 1 within each {name!r}. Did those people compete with each other?"
            yield Question(question, "pool", choices, [name])
            return


def _ask_truth(everyone: People) -> Iterator[Question]:
    spec = everyone.spec
    if spec.truth is not None and everyone.truth is None and not spec.amount:
        levels = known_levels(everyone.frame[spec.truth], spec)[:FEW_VALUES]
        question = f"Which value of {spec.truth!r} is the favourable one, such as a loan being repaid?"
        yield Question(question, "truth_favourable", levels, [spec.truth], "truth")


def _ask_groups(everyone: People) -> Iterator[Question]:
    spec = everyone.spec
    for name in spec.protected:
        values = everyone.frame[name]
        if name in spec.as_is:
            continue
        if alike := _spellings(values, initials=True):
            labels = {level: max(levels, key=len).strip() for levels in alike for level in levels}
            choices = {"The same": {"value_labels": {name: labels}}, "Different groups": _as_is(name)}
            question = f"In {name!r}, are {listing(alike[0], 4)} the same group?"
            yield Question(question, "value_labels", choices, [name], "spelling")
        elif name not in (*spec.bins, *spec.types) and _may_be_codes(values) and everyone.edges(name) is not None:
            choices = {"Codes": {"types": {name: "category"}}, "A quantity": {"types": {name: "number"}}}
            question = f"Are the {values.nunique()} numbers in {name!r} codes for groups, or a quantity such as age?"
            yield Question(question, "types", choices, [name], "groups")


def _may_be_codes(values: pd.Series) -> bool:
    if kind_of(values) != "number" or is_age(str(values.name)):
        return False
    distinct = pd.Series(values.unique()).dropna()
    return FEW_VALUES < len(distinct) <= _MOST_CODES and not (distinct % 1).any()


def _spellings(values: pd.Series, initials: bool = False) -> list[list[str]]:
    """The sets of levels that differ only in case, spaces or a full stop, or as "F" does from "Female"."""
    if values.dtype != "category":
        return []
    keys = {level: fold(level).rstrip(".") or level for level in values.cat.categories}
    words = [key for key in set(keys.values()) if len(key) > 3]
    alike: dict[str, list[str]] = {}
    for level, key in keys.items():
        spelt_out = [word for word in words if word[0] == key] if initials and len(key) == 1 and key.isalpha() else []
        alike.setdefault(spelt_out[0] if len(spelt_out) == 1 else key, []).append(level)
    return [levels for levels in alike.values() if len(levels) > 1]


def _ask_types(everyone: People) -> Iterator[Question]:
    """Stray texts among numbers or dates simply count as missing. These columns cannot be converted so safely."""
    spec = everyone.spec
    for name, values in everyone.frame.items():
        if spec.role(name) not in ("feature", "protected") or name in (*spec.types, *spec.as_is):
            continue
        found = mistyped(values)
        if found and (found.strays or found.lossy) and values.nunique() > _HARMLESS_LEVELS:
            choices = {f"As {found.kind}s, the rest missing": {"types": {name: found.kind}}, "As text": _as_is(name)}
            if name not in spec.protected:
                choices["Leave it out"] = {"ignore": [name]}
            rest = f"also {listing(found.strays, 3)}" if found.strays else "in several units"
            question = f"{name!r} holds mostly {found.kind}s, but {rest}. How is it meant?"
            yield Question(question, "types", choices, [name], "type")


def _repeated_ids(sample: People, names: Sequence[str]) -> Iterator[tuple[str, float]]:
    """The columns that name one person in several rows, each with the share of rows that are repeats."""
    spec = sample.spec
    if spec.cluster or spec.pool or spec.count or spec.id or not spec.protected:
        return
    groups = np.zeros(len(sample), dtype=np.intp)
    for attribute in spec.protected:
        codes = sample.groups(attribute).array.codes
        groups = pd.factorize(groups * (int(codes.max()) + 1) + codes)[0]
    if ((np.bincount(groups) / len(groups)) ** 2).sum() >= 0.8:  # nearly everyone shares a group anyway
        return
    for name in names:
        values = sample.frame[name]
        if kind_of(values) not in (("category", "number") if named_as_id(name) else ("category",)):
            continue
        ids, distinct = pd.factorize(values)
        rows = int((ids >= 0).sum())
        # Without an id's name, it must repeat a lot, but less than a job that only one group holds.
        least, most = (0, _MOST_ROWS_AN_ID) if named_as_id(name) else (rows / 4, _MOST_ROWS_A_PERSON)
        repeats = rows - len(distinct)
        if repeats >= max(MIN_ROWS, least) and len(distinct) >= max(MIN_ROWS, rows / most):
            # One person's rows share every protected group. A decider's or a position's do not.
            changes = len(np.unique((ids * (groups.max() + 1) + groups)[ids >= 0])) - len(distinct)
            if changes <= 0.02 * repeats:
                yield name, repeats / rows


def _ask_cluster(sample: People) -> Iterator[Question]:
    for name, share in _repeated_ids(sample, _open_columns(sample)):
        if share > 0.1:
            choices = {"Yes, the same person": {"cluster": name}, "No, different people": _as_is(name)}
            question = f"{name!r} repeats, always within one group. Are those rows about the same person?"
            yield Question(question, "cluster", choices, [name])
            return


def rate_cautions(everyone: People) -> list[Caution]:
    """Those that can hide a gap or fake one come first."""
    sample = everyone.excerpt(SAMPLE_ROWS)
    found = [*_about_outcome(everyone), *_about_truth(sample), *_about_groups(everyone), *_about_clusters(everyone)]
    return sorted(found, key=lambda caution: not caution.spoils)


def _named(people_by_value: dict[str, int]) -> str:
    """The values that enough people share to be quoted, and the number of the others."""
    common = [value for value, people in people_by_value.items() if people >= MIN_ROWS]
    rare = len(people_by_value) - len(common)
    return " and ".join(filter(None, [listing(common, 4), counted(rare, "rare value") if rare else ""]))


def _meaning(value: str) -> str:
    """The same for all the ways to write no, and for all that name a refusal."""
    return "no" if answer(value) < 0 or tone(value) < 0 else fold(value).rstrip(".")


def _about_outcome(everyone: People) -> Iterator[Caution]:
    spec, name, refusals = everyone.spec, everyone.spec.outcome, _refusals(everyone)
    if spec.amount and is_constant(everyone.frame[name]):
        yield Caution(f"{name!r} is the same in every row, so no difference can show.", "outcome", [name], True)
    elif everyone.has_favourable and everyone.favourable.all() == everyone.favourable.any():
        who = "Every" if everyone.favourable.all() else "No"
        text = (
            f"{who} row has the favourable outcome ({everyone.outcome_text}), "
            f"so no difference can show. Check the {'favourable value' if spec.cutoff is None else 'cut-off'}."
        )
        yield Caution(text, "outcome", [name], True)
    if spec.blank is None and not spec.amount and (blanks := _outcomes(everyone, UNFAVOURABLE).get(MISSING)):
        text = f"{name!r} is filled in only where favourable, so its {counted(blanks, 'blank')} count as unfavourable."
        yield Caution(text, "outcome", [name], blanks=blanks)
    mixed = len(set(map(_meaning, refusals))) > 1 or any(map(means_unknown, refusals))
    if mixed and not spec.leave_out and name not in spec.as_is:
        yield Caution(f"Counted as unfavourable in {name!r}: {_named(refusals)}.", "outcome", [name])
    if spec.amount and everyone.extremes(name).outliers:
        text = f"{_outliers(everyone, [name])} Means rest heavily on so few amounts: check that they are no slips."
        yield Caution(text, "extreme", [name], True, people=everyone.extremes(name).people)
    if absent := [value for value in spec.leave_out if not levels_meant(list(_outcomes(everyone, LEFT_OUT)), value)]:
        yield Caution(f"{name!r} has no value {listing(absent)} to leave out. Check the spelling.", "outcome", [name])


def _outliers(everyone: People, names: Sequence[str]) -> str:
    values = sum(len(everyone.extremes(name).outliers) for name in names)
    return f"In {listing(names, 4)}, {counted(values, 'value')} {'lie' if values > 1 else 'lies'} far from all others."


def _about_truth(sample: People) -> Iterator[Caution]:
    spec, truth = sample.spec, sample.truth
    if spec.truth is None or truth is None:
        return
    known, good = truth.notna().to_numpy(), truth.fillna(False).to_numpy(dtype=bool)
    others = sample.frame[spec.truth][known & ~good].value_counts().loc[lambda people: people > 0].rename(label)
    if others.empty:
        text = f"Every filled-in {spec.truth!r} is favourable, so errors show on one side only. Fill in the rest."
        yield Caution(text, "truth", [spec.truth], True)
    elif _disagree(sample, known, good):
        text = (
            f"People with {sample.outcome_text} have {sample.truth_text} less often than others, though both are set "
            "as favourable. One of the two is probably the wrong way round, which reverses its figures. Check both."
        )
        yield Caution(text, "truth", [spec.truth, spec.outcome], True)
    if len(set(map(_meaning, others.index))) > 1:
        yield Caution(f"Counted as unfavourable in {spec.truth!r}: {_named(others.to_dict())}.", "truth", [spec.truth])


def _disagree(sample: People, known: np.ndarray, good: np.ndarray) -> bool:
    """Whether the outcome runs against the truth: the signed root of Pearson's chi-square is below -3."""
    values, people = sample.values[known], sample.design.people(len(sample))[known]
    favoured = sample.sign * values > sample.sign * np.median(values) if sample.spec.amount else values
    table = np.bincount(2 * favoured + good[known], people, 4).reshape(2, 2)
    margins = table.sum(axis=0).prod() * table.sum(axis=1).prod()
    return bool(np.linalg.det(table) * np.sqrt(people.sum()) < -3 * np.sqrt(margins) < 0)


def _about_groups(everyone: People) -> Iterator[Caution]:
    for name in everyone.spec.protected:
        values = everyone.frame[name]
        if is_constant(values):
            what = "is empty" if values.hasnans else "has one value"
            yield Caution(f"{name!r} {what} in every row. There are no groups to compare.", "groups", [name], True)
        elif is_constant(everyone.groups(name)):
            text = f"Every row falls in one bin of {name!r}. Change its bins to have groups to compare."
            yield Caution(text, "groups", [name], True)
        if everyone.extremes(name).outliers and everyone.edges(name) is not None:
            text = f"{_outliers(everyone, [name])} Those people count in an outer range, unless it is named as unknown."
            yield Caution(text, "extreme", [name])


def _about_clusters(everyone: People) -> Iterator[Caution]:
    spec, clusters = everyone.spec, everyone.design.clusters
    if clusters is not None and (found := int(clusters.max()) + 1) < _FEW_CLUSTERS:
        name = str(spec.cluster or spec.pool)
        text = f"{name!r} gives only {found} clusters, so intervals are very wide however many rows there are."
        if spec.cluster:
            text += " If its numbers start again in each stratum, join the two columns into one."
        yield Caution(text, "cluster", [name], found < _TOO_FEW_CLUSTERS, clusters=found)
    sample = everyone.excerpt(SAMPLE_ROWS)
    for name, share in _repeated_ids(sample, [name for name in sample.frame if name not in spec.as_is]):
        if name not in spec.protected and name != spec.outcome:
            text = (
                f"{name!r} names some people in several rows. They count as independent, so intervals are "
                f"{'too' if share > 0.1 else 'a little'} narrow unless it is made the cluster."
            )
            yield Caution(text, "cluster", [name], repeats=share)
            return


def feature_cautions(everyone: People, grounds: Sequence[str]) -> Iterator[Caution]:
    """One caution for each kind of limit, however many grounds have it."""
    if names := [name for name in grounds if everyone.extremes(name).outliers]:
        text = f"{_outliers(everyone, names)} In distances, the nearest ordinary value stands in."
        yield Caution(text, "extreme", names, of_features=True)
    if names := [name for name in grounds if name not in everyone.spec.as_is and _spellings(everyone.frame[name])]:
        text = f"In {listing(names, 4)}, some values differ only in case, spaces or a full stop, yet count as two."
        yield Caution(text, "spelling", names, of_features=True)
