"""How the discrete and continuous decoders learn: from sums to curves, noise models and their pool."""
