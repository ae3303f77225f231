"""Journals: hash-chained records of what a machine did."""
