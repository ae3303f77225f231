"""Step types: the registry, and how a handler is called."""
