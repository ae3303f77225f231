"""Reading JSON and YAML, and checking JSON values against schemas."""
