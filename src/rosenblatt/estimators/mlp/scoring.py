"""From the parameter `scoring` to what judges a network on its validation rows."""

from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from ...engine.trainer import Data
from ...model.parameters import Parameters
from ...training.validation import Scorer
from ..concurrency import shallow_copy
from ..sklearn_private import check_sample_weight
from . import weights
from .base import MLPEstimator


def built_in(model: MLPEstimator, default: str) -> str | None:
    """Return the score's name if validation can work it out without a scorer of scikit-learn's."""
    return str(model.scoring or default) if model.scoring in (None, "loss", default) else None


def of_parameters(model: MLPEstimator, data: Data, sample_weight: Any) -> Scorer:
    """Let a scorer, which wants a fitted model, judge parameters on the data's rows."""
    if isinstance(model.scoring, str) and (
        not hasattr(model, "predict") or getattr(model, "_levels", None) is not None
    ):
        raise ValueError(
            f"scoring={model.scoring!r} needs one prediction for each target, which this model "
            'does not give. Use "loss", or a function of (model, X, y).'
        )
    scorer = check_scoring(model, model.scoring)
    X, y = data.X[data.rows], model._decoded(data.y[data.rows])
    # A scorer gets the weights that the user gave, without those of the classes.
    options = (
        {}
        if sample_weight is None
        else {"sample_weight": check_sample_weight(sample_weight, data.X)[data.rows]}
    )

    def score(parameters: Parameters) -> float:
        fitted = shallow_copy(model)
        fitted.__dict__.update(weights.as_attributes(parameters))
        fitted.__dict__.pop("feature_names_in_", None)  # These rows have lost their names.
        if np.isnan(value := float(scorer(fitted, X, y, **options))):
            raise ValueError(
                f"scoring={model.scoring!r} is NaN on the validation rows. Use more of them, "
                'or scoring="loss".'
            )
        return value

    return score
