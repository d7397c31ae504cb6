"""Five jobs from file to result, each with its simulated file and the script that a lab would run."""
