"""The adjusted gap on tables that others made: ACIC 2016 beside DoubleML, NSW against CPS, and intervals' widths.

python -m benchmarks.audit_outside [--only acic nsw widths]

For an earlier release's figures, run this file as a script with that release on PYTHONPATH.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_predict

import fairlab

SPEC = fairlab.Spec("y", amount=True, protected=["z"], reference={"z": 0})


def ours(columns: pd.DataFrame, treated: pd.Series, outcome: np.ndarray) -> tuple[float, float, float]:
    """The effect of being in the group, which is minus the gap, and its interval."""
    line = fairlab.compare_cases(columns.assign(z=treated, y=outcome), SPEC).gaps.iloc[0]
    return -line["gap"], -line["high"], -line["low"]


def doubleml(columns: pd.DataFrame, treated: pd.Series, outcome: np.ndarray) -> tuple[float, float, float]:
    """Its partially linear model, with five folds and scikit-learn's boosted trees at their defaults."""
    from doubleml import DoubleMLData, DoubleMLPLR

    np.random.seed(0)  # noqa: NPY002 - DoubleML draws its folds from NumPy's global state
    data = DoubleMLData.from_arrays(pd.get_dummies(columns, dtype=float).to_numpy(), outcome, treated.to_numpy())
    model = DoubleMLPLR(data, HistGradientBoostingRegressor(), HistGradientBoostingClassifier()).fit()
    return model.coef[0], *model.confint().iloc[0]


def acic() -> None:
    """Ten tables, each with no effect (the untreated outcome) and with its own. The truth is overlap-weighted."""
    from causallib.datasets import load_acic16

    lines = []
    for instance in range(1, 11):
        columns, known = load_acic16(instance, raw=True)
        treated, trees = known["z"], HistGradientBoostingClassifier(max_iter=50, max_leaf_nodes=8, random_state=0)
        untreated = cross_val_predict(trees, pd.get_dummies(columns), treated, cv=3, method="predict_proba")[:, 0]
        truth = np.average(known["mu1"] - known["mu0"], weights=treated * untreated)
        for method in (ours, doubleml):
            start = time.process_time()
            _, low, high = method(columns, treated, known["y0"].to_numpy())
            effect = method(columns, treated, np.where(treated, known["y1"], known["y0"]))[0]
            lines.append((method.__name__, low * high > 0, effect - truth, (time.process_time() - start) / 2))
    for name, rows in pd.DataFrame(lines, columns=["method", "alarm", "error", "seconds"]).groupby("method"):
        print(
            f"ACIC, {name}: {rows['alarm'].sum()} false alarms in 10 (target 1 at most); mean absolute error"
            f" {rows['error'].abs().mean():.3f} (target 0.09 at most), root mean square"
            f" {np.sqrt((rows['error'] ** 2).mean()):.3f}; {rows['seconds'].mean():.1f} CPU s a table",
            flush=True,
        )


def nsw() -> None:
    """The 185 trained men of Dehejia and Wahba's sample against 15,992 from the Current Population Survey."""
    from causaldata import cps_mixtape, nsw_mixtape

    experiment, survey = (source.load_pandas().data.drop(columns="data_id") for source in (nsw_mixtape, cps_mixtape))
    table = pd.concat([experiment[experiment["treat"] == 1], survey], ignore_index=True).astype(float)
    print(f"NSW, the experiment: {experiment.groupby('treat')['re78'].mean().diff().iloc[-1]:,.0f}")
    for method in (ours, doubleml):
        found = method(table.drop(columns=["treat", "re78"]), table["treat"].astype(int), table["re78"].to_numpy())
        print("NSW against CPS, {}: {:,.0f} ({:,.0f} to {:,.0f})".format(method.__name__, *found), flush=True)


def widths() -> None:
    """The width of the 95% interval on real columns and outcomes, over ten samples."""
    adult, german = fairlab.load_example("adult")[0], fairlab.load_example("german")[0]
    unused = ["fnlwgt", "education-num"]
    pair = adult[adult["race"].isin(["White", "Black"])]
    for name, table, rows, spec in [
        ("Adult by sex", adult, 1_500, fairlab.Spec("income", ">50K", ["sex"], ignore=[*unused, "relationship"])),
        ("Adult, Black and White", pair, 1_500, fairlab.Spec("income", ">50K", ["race"], ignore=unused)),
        ("German credit by age", german, 800, fairlab.Spec("credit", "good", ["age"], bins={"age": [25]})),
    ]:
        gaps = pd.concat(fairlab.compare_cases(table.sample(rows, random_state=seed), spec).gaps for seed in range(10))
        print(f"{name}, {rows:,} rows: {100 * (gaps['high'] - gaps['low']).mean():.1f} points wide", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (acic, nsw, widths)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    warnings.simplefilter("ignore", fairlab.FairlabWarning)
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
