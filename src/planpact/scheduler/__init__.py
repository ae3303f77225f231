"""The pure core: inputs in, commands out. It has no clock, no randomness and no I/O."""
