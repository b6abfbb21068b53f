"""What an analyst would use in place of `expect`: trees on features made by hand, BG/NBD, and exponential smoothing.

Each takes a table of `group` (numbered from 0), `day` (with a fraction) and `value`, that ends before `cut`.
"""

import warnings

import numpy as np
import polars as pl

_REPLAYS = 12
_SCALES = (0.25, 0.5, 1, 2, 4)  # of the horizon
_TREES = {"learning_rate": 0.05, "num_leaves": 15, "min_data_in_leaf": 100, "num_threads": 1, "verbose": -1}


def trees(past: pl.DataFrame, cut: float, horizon: float, with_total: bool) -> dict[str, np.ndarray]:
    """LightGBM on 24 features, fitted at a dozen earlier times, the later ones weighted more."""
    import lightgbm

    date, first = pl.col("day").floor(), past["day"].min()
    days = past.group_by("group", date).agg(events=pl.len(), value=pl.col("value").sum()).sort("group", "day")
    step = min(horizon / 2, (cut - horizon - first) * 0.8 / _REPLAYS)
    examples = []
    for replay in range(_REPLAYS):
        then = np.floor(cut - horizon - replay * step)
        window = days.filter(pl.col("day").is_between(then, then + horizon, "left"))
        came = window.group_by("group").agg(count=pl.col("events").sum(), total=pl.col("value").sum())
        examples.append(_features(days, then, horizon).join(came, "group", "left").fill_null(0))
        examples[-1] = examples[-1].with_columns(weight=0.85**replay, probability=pl.col("count") > 0)
    table, now = pl.concat(examples), _features(days, cut, horizon).drop("group")
    objectives = {"probability": "binary", "count": "poisson", **({"total": "tweedie"} if with_total else {})}
    features, found = table.select(now.columns).to_numpy(), {}
    for name, objective in objectives.items():
        data = lightgbm.Dataset(features, table[name].cast(float).to_numpy(), weight=table["weight"].to_numpy())
        model = lightgbm.train(_TREES | {"objective": objective, "tweedie_variance_power": 1.1}, data, 200)
        found[name] = model.predict(now.to_numpy(), num_threads=1)
    return found


def _features(days: pl.DataFrame, now: float, horizon: float) -> pl.DataFrame:
    age, events, value = now - pl.col("day"), pl.col("events"), pl.col("value")
    fading = {
        f"{name} {scale}": (amount * (-age / (scale * horizon)).exp()).sum()
        for name, amount in (("events", events), ("days", pl.lit(1)), ("value", value))
        for scale in _SCALES
    }
    whole = {"events": events.sum(), "days": pl.len(), "value": value.sum(), "size": value.sum() / events.sum()}
    times = {"age": age.max(), "recency": age.min(), "gap": (age.max() - age.min()) / pl.len()}
    rates = {"rate": events.sum() / age.max(), "latest": (events * (age <= horizon)).sum()}
    return days.filter(age > 0).group_by("group").agg(**fading, **whole, **times, **rates).sort("group")


def bg_nbd(past: pl.DataFrame, cut: float, horizon: float) -> dict[str, np.ndarray]:
    """BG/NBD on purchase days, with a gamma-gamma model of their value, from Lifetimes."""
    from lifetimes import BetaGeoFitter, GammaGammaFitter

    day = pl.col("day").floor()
    own = past.group_by("group").agg(day.n_unique(), first=day.min(), last=day.max(), value=pl.col("value").sum())
    _, days, first, last, value = own.sort("group").to_numpy().T
    customers, spend = (days - 1, (last - first) / 7, (cut - first) / 7), np.maximum(value / days, 0.01)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        model = BetaGeoFitter(1e-4).fit(*customers)
        visits = np.asarray(model.conditional_expected_number_of_purchases_up_to_time(horizon / 7, *customers))
        sizes = GammaGammaFitter(1e-4).fit(days, spend).conditional_expected_average_profit(days, spend)
    rate, scale, weeks = model.params_["r"] + days - 1, model.params_["alpha"], customers[2]
    chance = model.conditional_probability_alive(*customers) * (1 - (1 + horizon / 7 / (scale + weeks)) ** -rate)
    visits = np.where(np.isfinite(visits), visits, chance)
    return {"probability": chance, "count": visits * len(past) / days.sum(), "total": visits * np.asarray(sizes)}


def auto_ets(weeks: np.ndarray, ahead: int) -> np.ndarray:
    """StatsForecast's AutoETS, with a yearly season where there are two years."""
    from statsforecast.models import AutoETS

    with warnings.catch_warnings(action="ignore"):
        return np.maximum(AutoETS(52 if len(weeks) > 104 else 1).forecast(weeks, ahead)["mean"], 0)


def seasonal_naive(weeks: np.ndarray, ahead: int) -> np.ndarray:
    """The same week a year before, or without one, the latest week."""
    return weeks[-52:][:ahead] if len(weeks) >= 52 else np.full(ahead, weeks[-1])
