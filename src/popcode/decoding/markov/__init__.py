"""Markov chains on a grid: motion by convolution, and the recursions that run on it."""
