"""The five elements. Each is a generator in a file of its own, from which all else is derived."""
