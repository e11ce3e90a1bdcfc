"""The CPU back end: the only part of the package that knows LLVM."""
