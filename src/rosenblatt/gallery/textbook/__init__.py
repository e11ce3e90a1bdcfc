"""Section 13.1 of Machine Learning Refined. The capitals in each file are its settings."""
