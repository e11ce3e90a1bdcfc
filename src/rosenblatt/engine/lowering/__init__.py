"""From a model's graph to operations: which nodes share a kernel, the forward pass, and its gradient."""
