"""Importing a source for a test, and running what is generated from the result."""

import json

from planpact.actions import modules
from planpact.contracts import check_contract, load_contract
from planpact.contracts.codegen.source import snake_case
from planpact.contracts.importing.importer import import_machine
from tests.contracts.making import import_generated, module_of


class Recorder:
    def __init__(self):
        self.performed = []

    def __getattr__(self, name):
        return lambda event: self.performed.append(name)


class Imported:
    def __init__(self, source, folder, load=modules.load, **options):
        self.folder = folder / "contract"
        self.report = import_machine(str(source), self.folder, load, **options)
        self.contract = load_contract(self.folder)
        self.machine = self.contract.machine()
        self.lost = [(it.line, it.message) for it in self.report.problems if it.severity == "error"]
        self.notes = [it.message for it in self.report.problems if it.severity == "warn"]

    def start(self):
        assert check_contract(self.contract).passed
        package = import_generated(self.contract, self.folder.parent)
        self.module, self.effects = module_of(package, snake_case(self.machine.name)), Recorder()
        self.instance = self.module.start(self.effects)
        return self

    @property
    def active(self):
        return set(self.instance.active)

    def send(self, event, **facts):
        """Returns the effects that it performed."""
        self.effects.performed.clear()
        self.instance.send(self.module.MACHINE.event(event, facts))
        return list(self.effects.performed)


def scxml(folder, body, attributes="", **options):
    """The first line of `body` is line 1."""
    file = folder / "chart.scxml"
    top = f'<scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0" {attributes}>'
    file.write_text(f"{top}{body}</scxml>", encoding="utf-8")
    return Imported(file, folder, **options)


def xstate(folder, config, **options):
    file = folder / "config.json"
    file.write_text(json.dumps(config, indent=1))
    return Imported(file, folder, **options)
