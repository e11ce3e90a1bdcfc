"""The GPU back end: it writes Triton kernels for a step, and replays them as CUDA graphs."""
