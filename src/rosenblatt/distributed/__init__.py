"""Train and predict on Dask arrays and DataFrames, whose rows never gather on one machine."""

from importlib.util import find_spec

if missing := [
    name for name in ("dask", "distributed", "pandas", "pyarrow") if not find_spec(name)
]:
    raise ModuleNotFoundError(
        'Clusters need Dask: run pip install ".[dask]" in your clone of rosenblatt.',
        name=missing[0],
    )

from .fitting import fit
from .predicting import predict, predict_proba, transform

__all__ = ["fit", "predict", "predict_proba", "transform"]
