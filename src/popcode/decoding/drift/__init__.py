"""Follows a recording's channels without labels, for `AdaptiveDecoder`."""
