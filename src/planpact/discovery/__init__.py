"""From a program's `--help` to the draft of an action, for a person to review."""
