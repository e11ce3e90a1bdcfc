"""Before version 4, a network was a list of layers, and a table's numbers could have a bend."""

from typing import Any

import numpy as np

from ...formulas.graph import Real
from ...formulas.tracing import trace
from ..schema.section import Section


def migrate(file: Section) -> None:
    if "layers" in file:
        _migrate_mlp(file)
    elif "nets" in file:
        _migrate_table(file)


def _named(section: Section, field: str) -> dict[str, Any]:
    """Take a list of layers out of a section, and return their arrays by their new names."""
    layers = section.sections(field)
    del section.fields[field]
    return {
        f"layer {i} {part}": layer.fields.get(part)
        for i, layer in enumerate(layers)
        for part in ("weights", "bias")
    }


def _migrate_mlp(file: Section) -> None:
    file.fields["weights"] = _named(file, "layers")
    if "training" not in file:
        return
    training = file.section("training")
    if "latest_layers" in training:
        training.fields["latest_weights"] = _named(training, "latest_layers")
    if "optimiser" in training:
        state = training.section("optimiser")
        for name in state.fields.keys() - {"updates"}:
            state.fields[name] = _named(state, name)


def _migrate_table(file: Section) -> None:
    for column in file.sections("columns"):
        for number in column.sections("numbers") if column.fields.get("numbers") else []:
            if number.fields:
                _straighten(number)
    for net in file.sections("nets"):
        _make_graph(net)
    if "sharpness" in file:
        file.fields["target"] = {"inverse_temperature": file.fields["sharpness"]}
    else:
        target = file.section("target")
        target.fields["is_skewed"] = target.choice("link", ["identity", "exp"]) == "exp"
        target.fields["residuals"] = target.fields.get("misses")


def _make_graph(net: Section) -> None:
    """Write out the one architecture that these versions had."""
    layers, slopes = net.sections("layers"), net.array("bin_slopes", None, None, None)
    weights = _named(net, "layers")
    weights["bin slopes"] = slopes.reshape(len(slopes), -1)
    weights["bin means"] = net.fields.get("bin_means")
    nodes: list[dict[str, Any]] = []

    def add(kind: str, **fields: Any) -> int:
        nodes.append({"kind": kind, **fields})
        return len(nodes) - 1

    def parameters(*names: str) -> list[int]:
        return [add("parameter", name=name) for name in names]

    x = add("input", columns=len(slopes))
    x = add("embed", operands=[x, *parameters("bin slopes", "bin means")])
    for i, layer in enumerate(layers):
        x = add("dense", operands=[x, *parameters(f"layer {i} weights", f"layer {i} bias")])
        if i == 0 and "level_rows" in net:
            weights["level rows"] = net.array("level_rows", None, None)
            levels = add("levels", columns=len(weights["level rows"]))
            rows = add("look_up", operands=[levels, *parameters("level rows")])
            x = add("elementwise", operands=[x, rows], formula=trace(np.add, 2))
        if i < len(layers) - 1:
            x = add("elementwise", operands=[x], formula=layer.formula("activation"))
    net.fields.update(graph=nodes, weights=weights)


def _straighten(number: Section) -> None:
    """Move a bent scale into the number's transform, and leave a scale that changes nothing."""
    bend = number.finite("bend") if "bend" in number else 1 / 3  # As always in version 1.
    centre, spread = number.finite("centre"), number.finite("spread", positive=True)

    def bent(x: Real) -> Real:
        scaled = np.clip((x * 0.5 - centre) / spread, -1e100, 1e100)
        return scaled / np.sqrt(1 + (scaled * bend) ** 2)

    if bend:
        number.fields.update(transform=trace(bent), centre=0.0, spread=0.5)
