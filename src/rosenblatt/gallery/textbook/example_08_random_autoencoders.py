"""Example 8: random autoencoders.

Nine untrained networks squeeze a square through a code of one number and back into the plane. All
that can come out is a curve, and with the sinc activation it loops freely.
"""

import numpy as np

from rosenblatt import plot
from rosenblatt.gallery.report import Report, bare_panels

ENCODER_SIZES = [2, 10, 1]
DECODER_SIZES = [1, 10, 10, 10, 10, 10, 2]
ACTIVATION = np.sinc
SCALE = 0.5
SEED = 0


def run() -> Report:
    figure, grid = bare_panels(3, rows=3, size=(2.6, 2.2))
    plot.random_autoencoders(
        ENCODER_SIZES, DECODER_SIZES, scale=SCALE, activation=ACTIVATION, random_state=SEED, ax=grid
    )
    return Report([figure])
