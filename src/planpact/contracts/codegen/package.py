"""The files of a generated package."""

from planpact.contracts.codegen import source
from planpact.contracts.codegen.charts import ChartModule
from planpact.contracts.codegen.machines import MachineModule
from planpact.contracts.codegen.models import Models
from planpact.contracts.codegen.source import bracket, literal
from planpact.contracts.model import Contract
from planpact.documents.problems import Problem
from planpact.exceptions import InvalidContract

MIRROR = "_contract"
"""The package's copy of the contract folder, so that the contract ships with its code."""
LISTING = f"{MIRROR}/GENERATED"
"""Names each file that was generated, so that no other is ever overwritten or removed."""


def render(contract: Contract) -> dict[str, bytes]:
    """Each file's content by its path in the package. The same contract gives the same bytes."""
    problems: list[Problem] = []
    models = Models(contract, problems)
    modules = {
        "__init__": source.module(contract.description or contract.name, [], []),
        "contract": _contract(contract),
        "models": models.module(),
    }
    if contract.errors:
        modules["errors"] = _errors(contract)
    for machine, name in module_names(contract, problems).items():
        writer = ChartModule if contract.machines[machine].is_chart else MachineModule
        modules[name] = writer(contract.machines[machine], models, problems).text()
    if problems:
        raise InvalidContract(dict.fromkeys(problems))
    files = {
        **{f"{name}.py": text.encode() for name, text in modules.items()},
        **{f"{MIRROR}/{file}": (contract.folder / file).read_bytes() for file in contract.files},
    }
    return {**files, LISTING: "".join(f"{name}\n" for name in sorted(files)).encode()}


def module_names(contract: Contract, problems: list[Problem]) -> dict[str, str]:
    """Each machine's name, to that of its module."""
    names = source.Namespace(problems, ("contract", "errors", "models"))
    return {
        name: names.claim(name, source.snake_case(name), machine.origin / "name")
        for name, machine in contract.machines.items()
    }


def _contract(contract: Contract) -> str:
    arguments = [
        f"name={literal(contract.name)}",
        f"version={contract.version}",
        f"digest={literal(contract.digest)}",
        f"definitions={literal(dict(contract.definitions), 4)}",
    ]
    return source.module(
        "The contract's identity and schemas.",
        [["from planpact.contracts.runtime import ContractInfo"]],
        [f"CONTRACT = {bracket('ContractInfo(', arguments, ')')}"],
    )


def _errors(contract: Contract) -> str:
    codes, rules = [], []
    for code, rule in contract.errors.items():
        codes += [f"    {code} = {literal(code)}", *source.docstring(rule.description, 4)]
        arguments = map(literal, (rule.severity, rule.severity_if_listed, rule.retryable))
        rules.append(f"ErrorCode.{code}: ErrorRule({', '.join(arguments)})")
    severity = 'Literal["warn", "error", "fatal"]'
    fields = [
        f"    severity: {severity}",
        f"    severity_if_listed: {severity}",
        '    """Its severity where a retry policy lists it."""',
        "    retryable: bool",
    ]
    return source.module(
        "The contract's error registry.",
        [["from enum import StrEnum", "from typing import Literal"], ["from attrs import frozen"]],
        [
            source.class_block("class ErrorCode(StrEnum):", "", codes),
            source.class_block("@frozen\nclass ErrorRule:", "", fields),
            f"RULES: dict[str, ErrorRule] = {bracket('{', rules, '}')}",
        ],
    )
