"""Perceptrons and multilayer perceptrons with scikit-learn's numbers, many times faster."""

# scikit-learn needs these two, which refuse to load once the main script has ended. A thread may
# use its first name from here later than that.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import book, distributed, plot
    from .estimators.conversion import from_sklearn, to_sklearn
    from .estimators.mlp.autoencoder import Autoencoder
    from .estimators.mlp.classifier import MLPClassifier
    from .estimators.mlp.regressor import MLPRegressor
    from .estimators.perceptron.classifier import Perceptron
    from .estimators.perceptron.regressor import PerceptronRegressor
    from .estimators.tabular.classifier import TabularClassifier
    from .estimators.tabular.regressor import TabularRegressor
    from .export.files import load, save
    from .export.onnx import to_onnx

__version__ = "0.1.0"

__all__ = [
    "Autoencoder",
    "MLPClassifier",
    "MLPRegressor",
    "Perceptron",
    "PerceptronRegressor",
    "TabularClassifier",
    "TabularRegressor",
    "book",
    "distributed",
    "from_sklearn",
    "load",
    "plot",
    "save",
    "to_onnx",
    "to_sklearn",
]

# scikit-learn and LLVM take a second to import, so each name is loaded when it is first used.
_HOMES = {
    "Autoencoder": "estimators.mlp.autoencoder",
    "MLPClassifier": "estimators.mlp.classifier",
    "MLPRegressor": "estimators.mlp.regressor",
    "Perceptron": "estimators.perceptron.classifier",
    "PerceptronRegressor": "estimators.perceptron.regressor",
    "TabularClassifier": "estimators.tabular.classifier",
    "TabularRegressor": "estimators.tabular.regressor",
    "from_sklearn": "estimators.conversion",
    "load": "export.files",
    "save": "export.files",
    "to_onnx": "export.onnx",
    "to_sklearn": "estimators.conversion",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
