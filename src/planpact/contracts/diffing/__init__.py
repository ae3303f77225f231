"""Telling the breaking changes between two versions of a contract from the compatible ones."""
