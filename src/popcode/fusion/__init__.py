"""Models that combine the likelihoods of several cues into a percept. They know no neurons.

Each model has a file with its equations, for Gaussian cues and on a grid. In all of them, ``x_a`` and ``x_v``
are the audio and the visual cue, measured from the prior's mean. ``a``, ``v`` and ``p`` are the variances of
two cues and of the prior on a source. On a grid, ``log_a`` and ``log_v`` are the cues' log-likelihoods.
"""
