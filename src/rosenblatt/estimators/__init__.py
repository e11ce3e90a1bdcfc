"""scikit-learn's API. The estimators check input, and leave the work to `training`."""
