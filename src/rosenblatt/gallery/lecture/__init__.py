"""The perceptron lecture. The capitals in each file are its settings."""
