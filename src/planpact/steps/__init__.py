"""Built-in actions. Each pack has one function that takes settings and gives `Actions`."""
