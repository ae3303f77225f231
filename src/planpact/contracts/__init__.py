"""Contracts: folders of JSON Schemas and state machines, and what is made from them."""
