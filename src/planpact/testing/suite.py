"""The test class of a contract."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from planpact.contracts.checking.report import check_contract
from planpact.contracts.checking.search import MAX_CONFIGURATIONS
from planpact.contracts.codegen.package import render
from planpact.contracts.codegen.writing import stale_files
from planpact.contracts.loading import load_contract
from planpact.exceptions import UsageError
from planpact.testing.bench import Bench
from planpact.testing.coverage import Coverage


def contract_tests(
    folder: str | os.PathLike[str],
    package: ModuleType | str,
    *,
    effects: Mapping[str, Callable[[], object]] | None = None,
    examples: int = 50,
    max_configurations: int = MAX_CONFIGURATIONS,
) -> type:
    """A pytest class that tests the contract in `folder` and the `package` generated from it.

    Give it a name that starts with `Test`. `effects` maps a machine's name to a function that makes
    your own effects for one instance; they are then really called, with payloads drawn from the
    schemas. Each machine gets `examples` random walks. The draws are seeded.
    """
    contract = load_contract(folder)
    generated = import_module(package) if isinstance(package, str) else package
    if unknown := [name for name in effects or () if name not in contract.machines]:
        raise UsageError(
            f"effects names {unknown[0]!r}; the machines are {', '.join(contract.machines)}"
        )
    coverage = Coverage(contract)
    benches = {
        name: Bench(
            contract, machine, generated, (effects or {}).get(name), coverage, max_configurations
        )
        for name, machine in contract.machines.items()
    }
    machines = contract.machines.items()
    transitions = [
        (n, each.id, state) for n, m in machines for each in m.transitions for state in each.sources
    ]
    states = [(name, state) for name, machine in machines for state in machine.states]
    events = [(name, event) for name, machine in machines for event in machine.events]

    class ContractTests:
        @pytest.fixture(autouse=True)
        def _report_coverage(self, pytestconfig: pytest.Config) -> None:
            if not pytestconfig.pluginmanager.is_registered(coverage):
                pytestconfig.pluginmanager.register(coverage)

        def test_the_contract_is_proved(self) -> None:
            report = check_contract(contract, max_configurations=max_configurations)
            if not report.passed:
                pytest.fail(str(report), pytrace=False)

        def test_the_generated_code_is_fresh(self) -> None:
            if stale := stale_files(render(contract), Path(next(iter(generated.__path__)))):
                pytest.fail(f"{stale[0]} is stale: run `planpact contract generate`", pytrace=False)

        @pytest.mark.parametrize(("machine", "transition", "source"), transitions)
        def test_transition(self, machine: str, transition: str, source: str) -> None:
            _for_any_data(partial(benches[machine].take, transition, source), examples // 10)

        @pytest.mark.parametrize(("machine", "state"), states)
        def test_other_events_are_refused_or_ignored(self, machine: str, state: str) -> None:
            _for_any_data(partial(benches[machine].send_the_rest, state), 1)

        @pytest.mark.parametrize(("machine", "event"), events)
        def test_only_valid_events_are_accepted(self, machine: str, event: str) -> None:
            _for_any_data(partial(benches[machine].spoil, event), examples // 10)

        @pytest.mark.parametrize("machine", list(benches))
        def test_random_walks(self, machine: str) -> None:
            _for_any_data(benches[machine].walk, examples)

    return ContractTests


def _for_any_data(check: Callable[[st.DataObject], None], examples: int) -> None:
    @settings(
        max_examples=max(examples, 1),
        derandomize=True,
        database=None,
        phases=[Phase.generate, Phase.shrink],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def test(data: st.DataObject) -> None:
        check(data)

    try:
        test()
    except Unsatisfiable:
        message = "no payload could be drawn: add `examples` to the schema that is hard to fit"
        pytest.fail(message, pytrace=False)
