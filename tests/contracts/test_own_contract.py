"""The plan contract gets the tests that anyone's does."""

from planpact.testing import contract_tests
from tests.building import ROOT

TestPlanExecution = contract_tests(ROOT / "contracts", "planpact.generated", examples=20)
