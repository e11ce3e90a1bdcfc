"""A model's description, as docs/model-files.md gives it.

The names here are promises to every later release. When an estimator's attributes change, these
modules change, and the fields do not.
"""

from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...estimators import advice
from ...estimators.base import Estimator, check_fitted, check_settings
from ...estimators.mlp.autoencoder import Autoencoder
from ...estimators.mlp.base import MLPEstimator
from ...estimators.mlp.classifier import MLPClassifier
from ...estimators.mlp.fitted import traced_settings
from ...estimators.mlp.regressor import MLPRegressor
from ...estimators.perceptron.classifier import Perceptron
from ...estimators.perceptron.regressor import PerceptronRegressor
from ...estimators.tabular.classifier import TabularClassifier
from ...estimators.tabular.regressor import TabularRegressor
from . import networks, perceptrons, tables
from .section import Section

_FAMILIES: dict[type, ModuleType] = {
    Perceptron: perceptrons,
    PerceptronRegressor: perceptrons,
    MLPClassifier: networks,
    MLPRegressor: networks,
    Autoencoder: networks,
    TabularClassifier: tables,
    TabularRegressor: tables,
}
CLASSES = {cls.__name__: cls for cls in _FAMILIES}
_ANY_KIND = "biufUSMmO"


def check_exportable(model: Estimator) -> None:
    """A subclass is refused, since it may predict by code of its own, which cannot be exported."""
    kind = type(model)
    if kind in _FAMILIES:
        check_fitted(model)
        return
    if base := next((cls.__name__ for cls in _FAMILIES if isinstance(model, cls)), None):
        raise TypeError(
            f"{kind.__name__} is a subclass of {base}, and its own code cannot be exported. If it "
            f"predicts as {base} does, export `plain` after "
            f"`plain = {base}(); vars(plain).update(vars(model))`."
        )
    raise TypeError(
        f"Expected one of rosenblatt's estimators, but got a {kind.__module__}.{kind.__name__}. "
        "Convert scikit-learn's with from_sklearn, and take the model out of a Pipeline or search."
    )


def describe(model: Estimator) -> dict[str, Any]:
    fields: dict[str, Any] = {"estimator": type(model).__name__, "parameters": _settings(model)}
    for field, attribute in [("feature_names", "feature_names_in_"), ("classes", "classes_")]:
        if hasattr(model, attribute):
            fields[field] = np.asarray(getattr(model, attribute))
    return {**fields, **_FAMILIES[type(model)].describe(model)}


def restore(description: Any) -> Estimator:
    file = Section(description)
    model: Estimator = CLASSES[file.choice("estimator", CLASSES)]()
    parameters = file.section("parameters").fields
    if unknown := parameters.keys() - model.get_params(deep=False).keys():
        raise ValueError(
            f"this release has no parameter {min(unknown)!r:.60}. If a newer one wrote the file, "
            "upgrade rosenblatt"
        )
    check_settings(model.set_params(**parameters))
    if callable(parameters.get("scoring")):
        file.section("parameters").refuse("scoring", "a name")
    if is_classifier(model):
        model.classes_ = file.array("classes", None, of=_ANY_KIND)
    _FAMILIES[type(model)].restore(model, file)
    return model


def _settings(model: Estimator) -> dict[str, Any]:
    """Return the constructor's parameters, with each function as its formula."""
    settings: dict[str, Any] = model.get_params(deep=False)
    if isinstance(model, MLPEstimator):
        for name, traced in traced_settings(model).items():
            settings[name] = tuple(traced) if isinstance(settings[name], tuple) else traced
    if callable(settings.get("scoring")):
        advice.warn(
            "A model file holds no code, so `scoring` is saved as None. Predictions are not "
            "affected. To train on with that function, set it again after `load`.",
            UserWarning,
        )
        settings["scoring"] = None
    return settings
