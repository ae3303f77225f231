"""From a contract to a typed Python package. Text from a contract only ever becomes a literal."""
