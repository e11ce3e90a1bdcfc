"""The estimators, with the API of scikit-learn. They check input and leave the work to `training`."""
