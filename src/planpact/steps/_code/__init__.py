"""What `code.run` is made of."""
