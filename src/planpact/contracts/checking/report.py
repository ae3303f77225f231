"""Checking a whole contract."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import frozen

from planpact.contracts.checking.defects import defects
from planpact.contracts.checking.findings import Finding
from planpact.contracts.checking.properties import counterexample
from planpact.contracts.checking.schemas import schema_defects
from planpact.contracts.checking.search import MAX_CONFIGURATIONS, Graph
from planpact.contracts.codegen.package import render
from planpact.contracts.model import Contract
from planpact.exceptions import InvalidContract


@frozen
class CheckReport:
    findings: list[Finding]
    configurations: Mapping[str, int]
    """How many were searched, for each machine."""

    @property
    def passed(self) -> bool:
        """Whether everything is proved. An inconclusive search is not a pass; a warning is."""
        return all(each.problem.severity == "warn" for each in self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "configurations": dict(self.configurations),
            "problems": [each.to_dict() for each in self.findings],
        }

    def lines(self) -> Iterator[str]:
        return (line for finding in self.findings for line in finding.lines())

    def __str__(self) -> str:
        return "\n".join(self.lines())


def check_contract(
    contract: Contract, *, max_configurations: int = MAX_CONFIGURATIONS
) -> CheckReport:
    """Checks the schemas and the names, and searches each machine exhaustively."""
    findings, searched = list(schema_defects(contract)), {}
    origins = (
        *contract.definition_origins.values(),
        *(it.origin for it in contract.machines.values()),
    )
    documents = {each.document.name: each.document for each in origins}
    findings += (Finding(it) for each in documents.values() for it in each.warnings)
    try:
        render(contract)
    except InvalidContract as error:  # Names that cannot be told apart in Python.
        findings += map(Finding, error.problems)
    for name, machine in contract.machines.items():
        graph = Graph(machine, max_configurations)
        searched[name] = len(graph.edges)
        findings += machine_findings(graph, max_configurations)
    return CheckReport(findings, searched)


def machine_findings(graph: Graph, max_configurations: int) -> Iterator[Finding]:
    yield from defects(graph)
    claims = graph.machine.properties
    yield from filter(None, (counterexample(graph, each, max_configurations) for each in claims))
