"""The README's charts."""

import matplotlib.pyplot as plt
import numpy as np

_COLOURS = {
    "rosenblatt": "#d1495b",
    "JAX": "#00798c",
    "PyTorch": "#edae49",
    "scikit-learn": "#9aa0a6",
}


def draw(results, path, subtitle):
    figure, ax = plt.subplots(figsize=(9, 3.8), layout="constrained")
    places = np.arange(len(results))
    for i, (name, colour) in enumerate(_COLOURS.items()):
        speeds = [w.flops * w.steps / seconds[name] / 1e9 for w, seconds in results.items()]
        bars = ax.bar(places + (i - 1.5) * 0.21, speeds, 0.2, color=colour, label=name)
        ax.bar_label(
            bars, [f"{s:.0f}" if s >= 10 else f"{s:.1f}" for s in speeds], fontsize=8, padding=1
        )
    ax.set_xticks(
        places, [f"{w.name}\n{'-'.join(map(str, w.widths))}" for w in results], fontsize=9
    )
    ax.set_ylabel("GFLOP/s (higher is faster)")
    ax.set_title(f"Training speed of a whole fit: {subtitle}", loc="left", fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(axis="x", length=0)
    ax.legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=130)


def draw_tables(means, path, subtitle):
    """`means` has each method's seconds, and its error over CatBoost's."""
    figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
    ours = [means[name] for name in ("fast", "default", "best") if name in means]
    ax.plot(*zip(*ours), color=_COLOURS["rosenblatt"], linewidth=1)
    for name, point in means.items():
        is_peer = name in ("CatBoost", "LightGBM")
        colour = _COLOURS["JAX" if is_peer else "rosenblatt"]
        ax.plot(*point, "o", color=colour)
        label = name if is_peer else f"rosenblatt, {name}"
        offset = (0, -15 if name == "default" else 8)  # It lies close to "fast".
        ax.annotate(label, point, offset, textcoords="offset points", ha="center", color=colour)
    ax.set(xscale="log", xlabel="seconds to fit", ylabel="error over CatBoost's")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(0.15, 0.2)
    ax.set_title(f"Lower and further left is better: {subtitle}", loc="left", fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
