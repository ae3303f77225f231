"""A black-box suite that holds any executor to version 1 of the contract."""
