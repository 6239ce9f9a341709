"""A network on a few shared multipliers: its passes over memories, and their schedule."""
