import pytest

from planpact.contracts import load_contract
from planpact.contracts.starting import start_contract


class Template:
    """A folder as `contract init` leaves it."""

    def __init__(self, folder):
        self.folder = folder
        start_contract(folder)

    def edit(self, old, new, file="machines/order.yaml"):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new, 1))
        return self

    def line(self, number, file="machines/order.yaml"):
        return (self.folder / file).read_text().splitlines()[number - 1].strip()

    def load(self):
        return load_contract(self.folder)


@pytest.fixture
def template(tmp_path):
    return Template(tmp_path / "contract")


@pytest.fixture
def original(tmp_path):
    return Template(tmp_path / "original")
