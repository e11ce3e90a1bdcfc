"""The two estimators for raw tables."""
