"""Models that combine the likelihoods of two cues into a percept. They know no neurons."""
