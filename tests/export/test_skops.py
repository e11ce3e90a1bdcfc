"""skops, which MLflow uses for scikit-learn's models, stores every estimator whole."""

import datetime

import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import classes
from numpy.testing import assert_array_equal

import rosenblatt


def again(model):
    stored = skops.io.dumps(model)
    return skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))


@pytest.mark.parametrize("name", [name for name in rosenblatt.__all__ if name[0].isupper()])
def test_every_estimator_predicts_and_trains_on_as_before(name):
    X, y = classes(count=2)
    model = getattr(rosenblatt, name)(random_state=0)
    settings = {"class_weight": {False: 1, True: 3}, "max_iter": 3, "preset": "fast"}
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params().keys()})
    loaded = again(model.fit(100 * X, y > 0))
    assert loaded.get_params() == model.get_params()
    method = "predict" if hasattr(model, "predict") else "transform"
    assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    if hasattr(model, "partial_fit"):
        results = [getattr(one.partial_fit(X, y > 0), method)(X) for one in (model, loaded)]
        assert_array_equal(*results)


@pytest.mark.parametrize("names", [[*"abcdef"], [None, False, "1", 1, (2, "x"), 2.5]])
def test_a_table_keeps_levels_and_names_of_any_type(names):
    steps = np.arange(60)
    columns = [
        np.where(steps % 5, steps / 7, np.nan),
        [True, False, None] * 20,
        ["Yes", "yes", None, "007", datetime.date(2024, 1, 1), 2.5] * 10,
        pd.date_range("2024-01-01", periods=60, freq="99h", tz="Europe/Oslo"),
        pd.Categorical(pd.to_datetime(steps % 3, unit="D")),
        pd.cut(steps, 3),
    ]
    X = pd.DataFrame(dict(enumerate(columns))).set_axis(pd.Index(names, object), axis=1)
    model = rosenblatt.TabularRegressor("fast", random_state=0).fit(X, steps % 30)
    expected, row = model.predict(X), dict(zip(names, X.iloc[2]))
    loaded = again(model)
    assert loaded.column_kinds_ == model.column_kinds_
    assert_array_equal(loaded.predict(X), expected)
    assert loaded.predict(row) == expected[2]
