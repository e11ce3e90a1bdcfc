"""The two estimators that are a single linear unit for each class or target."""
