"""The kernels. Each reads as the loop that it emits, and is right for any vector width."""
