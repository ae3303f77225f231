"""What a journal tells a later owner: what waits, what can be reused, and what can be undone."""
