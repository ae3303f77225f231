"""Ready-made pytest and Hypothesis tests for any contract."""

try:
    from planpact.testing.suite import contract_tests
except ModuleNotFoundError as error:
    if error.name not in ("hypothesis", "hypothesis_jsonschema", "pytest"):
        raise
    message = "planpact.testing needs its extra: pip install 'planpact[testing]'"
    raise ModuleNotFoundError(message, name=error.name) from None

__all__ = ["contract_tests"]
