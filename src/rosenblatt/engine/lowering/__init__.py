"""From a graph to operations: which nodes share a kernel, the forward pass, and its gradient."""
