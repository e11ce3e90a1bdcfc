"""Sphinx's settings, for `make docs`."""

project = "rosenblatt"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
suppress_warnings = ["ref.ref"]  # Inherited docstrings refer to scikit-learn's own manual.
default_role = "literal"
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, LinearClassifierMixin, SparseCoefMixin, _SetOutputMixin",
    "exclude-members": ", ".join(
        f"set_{method}_request" for method in ["fit", "partial_fit", "score"]
    ),
}
