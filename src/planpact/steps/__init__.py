"""Built-in actions. Each public module has one function that takes settings and gives `Actions`."""
