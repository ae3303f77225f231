"""What every durable machine runs on. It knows no particular contract, and does no I/O."""
