"""The description of a `TabularClassifier` or a `TabularRegressor`."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...estimators.tabular.base import TabularEstimator
from ...estimators.tabular.fitted import FittedTable
from ...tables.encoding import Encoder
from ...tables.facts import owners
from ...tables.groups import Known
from . import bags, columns, common
from .section import Section


def describe(model: TabularEstimator) -> dict[str, Any]:
    fitted = FittedTable.of(model)
    encoder = fitted.encoder
    time = None if encoder.time_column is None else [*encoder.columns].index(encoder.time_column)
    return {
        "columns": [columns.describe(*pair) for pair in encoder.columns.items()],
        "has_labels": encoder.has_labels,
        "time_column": time,
        "follows_trend": encoder.follows_trend,
        "known": fitted.known and dict(vars(fitted.known)),
        "groups": fitted.groups,
        "bags": [*map(bags.describe, fitted.bags)],
        "judge": fitted.judge,
        "importances": np.asarray(model.feature_importances_, float),
        "importance_errors": np.asarray(model.feature_importances_stderr_, float),
    }


def restore(model: TabularEstimator, file: Section) -> None:
    encoder = _restore_encoder(file)
    common.restore_features(model, file, len(encoder.columns))
    known = _restore_known(file.section("known"), encoder) if "known" in file else None
    count = (2 if known else 1) * (1 if encoder.time_column is None else 2)
    classes = len(model.classes_) if is_classifier(model) else None
    restored = [bags.restore(bag, encoder, classes) for bag in file.sections("bags", count)]
    if len({bag.nets[0].graph.outputs for bag in restored}) > 1:
        raise ValueError("its bags differ in their number of targets")
    judge = file.choice("judge", range(count))
    FittedTable(encoder, restored, known, file.count("groups"), judge).install(model)
    model.feature_importances_ = file.array("importances", len(encoder.columns), of=float)
    model.feature_importances_stderr_ = file.array(
        "importance_errors", len(encoder.columns), of=float
    )


def _restore_encoder(file: Section) -> Encoder:
    pairs = [(own.fields.get("name"), columns.restore(own)) for own in file.sections("columns")]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two columns have the same name")
    encoder = Encoder(pairs, file.flag("has_labels"))
    if "time_column" in file:
        places = [i for i, (_, c) in enumerate(pairs) if c.reading.has_figures and c.bins[0]]
        encoder.time_column = pairs[file.choice("time_column", places)][0]
        encoder.follows_trend = file.flag("follows_trend")
    return encoder


def _restore_known(known: Section, encoder: Encoder) -> Known:
    places = known.array("places", None, of=np.int64)
    if not owners(encoder).keys() >= {*places.tolist()}:
        known.refuse("places", "those of columns")
    return Known(places, known.array("fingerprints", None, of=np.int64))
