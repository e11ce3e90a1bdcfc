"""Before version 6, a table's model was one bag of nets, which saw every number and level."""

import numpy as np

from ..schema.section import Section


def migrate(file: Section) -> None:
    if "nets" not in file:
        return
    columns = file.sections("columns")
    numbers = sum(bool(number) for c in columns for number in c.fields.get("numbers") or ())
    levels = [len(c.items("levels")) + c.flag("pooled") for c in columns if "levels" in c]
    score = "accuracy" if "inverse_temperature" in file.section("target") else "r2"
    bag = {
        "factors": np.ones(max(1, numbers), np.float32),
        "looked_up": np.array(levels, np.int64),
        "nets": file.fields["nets"],
        "target": file.fields["target"],
        "scores": {score: file.number("validation_score")},
    }
    file.fields.update(bags=[bag], follows_trend=True, groups=0, judge=0)
