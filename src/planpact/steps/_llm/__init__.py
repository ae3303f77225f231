"""What `llm.complete` is made of."""
