"""What the `repo.*` actions are made of."""
