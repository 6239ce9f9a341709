"""The layer graph: a network as tensor operations, with nothing kept for each synapse."""
