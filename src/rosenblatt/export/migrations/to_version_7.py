"""Before version 7, a table's regressor had one target, and one width for all its intervals."""

import numpy as np

from ..schema.section import Section


def migrate(file: Section) -> None:
    if "bags" not in file:
        return
    file.fields["importance_errors"] = np.full(len(file.items("columns")), np.nan)
    for bag in file.sections("bags"):
        curves = [net.fields.get("validation_errors") for net in bag.sections("nets")]
        bag.fields["validation_errors"] = curves
        if "inverse_temperature" in (target := bag.section("target")):
            continue
        sizes, is_skewed = target.array("residuals", None, of=float), target.flag("is_skewed")
        calibration = {
            "bins": {"centre": 0, "spread": 1, "low": 0, "high": 1, "edges": np.arange(2.0)},
            "usual_error": np.array([0.1 * target.number("unit"), 1] if is_skewed else [1.0, 0]),
            "edges": np.empty(0),
            "scores": [np.concatenate([-sizes[::-1], [0], sizes])],
            "floor": 0 if is_skewed else -np.inf,
            "widening": np.zeros(2),
        }
        bag.fields["intervals"] = {"targets": [calibration]}
        numbers = {n: np.array([target.number(n)]) for n in ("offset", "unit", "low", "high")}
        target.fields.update(numbers, is_skewed=np.array([is_skewed]))
