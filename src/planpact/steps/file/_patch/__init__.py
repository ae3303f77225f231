"""`file.patch`: reading a unified diff, and applying all of it or none."""
