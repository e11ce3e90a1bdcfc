"""The multilayer perceptrons and the autoencoder."""
