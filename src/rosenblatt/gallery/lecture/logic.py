"""The truth tables on which the lecture trains, and the twelve rows on which it tests."""

import numpy as np

inputs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
truth = {
    "OR": np.array([0, 1, 1, 1]),
    "AND": np.array([0, 0, 0, 1]),
    "NAND": np.array([1, 1, 1, 0]),
    "XOR": np.array([0, 1, 1, 0]),
}
test_rows = [0, 1, 2, 3, 2, 1, 3, 0, 3, 2, 1, 0]
