import sys

import pytest

from tests.discovery.drafts import PROGRAMS, source_for


@pytest.fixture(scope="session")
def sources():
    """The drafts of the two programs that print what they parsed."""
    names = ("argparse", "click")
    return {it: source_for(sys.executable, str(PROGRAMS / f"with_{it}.py")) for it in names}
