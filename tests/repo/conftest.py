import pytest

from tests.repo.shop import FILES, write


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path, FILES)
