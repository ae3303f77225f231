"""The expression language: a small subset of Python's syntax over JSON values, never `eval`ed."""
