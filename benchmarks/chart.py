"""The README's chart."""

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
