"""From a stimulus to neural activity: tuning curves, noise and populations."""
