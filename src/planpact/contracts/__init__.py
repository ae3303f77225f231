"""Contracts: folders of JSON Schemas and state machines, and what is made from them."""

from typing import TYPE_CHECKING

from planpact.lazy_names import lazy_getattr

if TYPE_CHECKING:
    from planpact.contracts.checking.report import CheckReport, check_contract
    from planpact.contracts.diagrams import diagram
    from planpact.contracts.diffing.changes import Change
    from planpact.contracts.diffing.contracts import diff_contracts
    from planpact.contracts.generating import generate_package
    from planpact.contracts.loading import load_contract
    from planpact.contracts.model import Contract
    from planpact.contracts.reference import transitions_machine
    from planpact.contracts.runtime import (
        ABSENT,
        EffectFailed,
        IllegalEvent,
        Instance,
        InvalidEvent,
    )
    from planpact.contracts.runtime.chart import InvalidContext, Macrostep, Started
    from planpact.contracts.runtime.chart_instance import Timer
    from planpact.contracts.runtime.effects import EffectContext
    from planpact.contracts.runtime.recovering import recover
    from planpact.exceptions import InvalidContract

__all__ = [
    "ABSENT",
    "Change",
    "CheckReport",
    "Contract",
    "EffectContext",
    "EffectFailed",
    "IllegalEvent",
    "Instance",
    "InvalidContext",
    "InvalidContract",
    "InvalidEvent",
    "Macrostep",
    "Started",
    "Timer",
    "check_contract",
    "diagram",
    "diff_contracts",
    "generate_package",
    "load_contract",
    "recover",
    "transitions_machine",
]

_HOMES = {
    "ABSENT": "contracts.runtime",
    "Change": "contracts.diffing.changes",
    "CheckReport": "contracts.checking.report",
    "Contract": "contracts.model",
    "EffectContext": "contracts.runtime.effects",
    "EffectFailed": "contracts.runtime",
    "IllegalEvent": "contracts.runtime",
    "Instance": "contracts.runtime",
    "InvalidContext": "contracts.runtime.chart",
    "InvalidContract": "exceptions",
    "InvalidEvent": "contracts.runtime",
    "Macrostep": "contracts.runtime.chart",
    "Started": "contracts.runtime.chart",
    "Timer": "contracts.runtime.chart_instance",
    "check_contract": "contracts.checking.report",
    "diagram": "contracts.diagrams",
    "diff_contracts": "contracts.diffing.contracts",
    "generate_package": "contracts.generating",
    "load_contract": "contracts.loading",
    "recover": "contracts.runtime.recovering",
    "transitions_machine": "contracts.reference",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_getattr(__name__, _HOMES)
    __dir__ = __all__.copy
