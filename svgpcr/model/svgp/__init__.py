"""The paper's model: a sparse variational Gaussian process, and everyone's confusion matrix."""
