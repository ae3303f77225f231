"""Proving a contract: checking its schemas, and searching each machine exhaustively."""
