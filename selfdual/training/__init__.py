"""Training on a chip, its diagnosis, and saved runs."""
