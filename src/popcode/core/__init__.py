"""Spaces, posteriors, input checks, the likelihood kernel, splits and parallel work."""
