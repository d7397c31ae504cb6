"""What the Kalman, linear and population-vector decoders are built from."""
