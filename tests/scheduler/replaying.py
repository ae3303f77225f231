"""Each journal is a walk of the reference machines to their final states."""

from planpact.audit.standards import RELEASED
from planpact.contracts.loading import load_contract
from planpact.contracts.reference import ReferenceMachine
from tests.building import ROOT

MACHINES = load_contract(ROOT / "contracts").machines
REFERENCES = {name: ReferenceMachine(machine) for name, machine in MACHINES.items()}
REFERENCES_BY_DIGEST = {
    contract.digest: {name: ReferenceMachine(it) for name, it in contract.machines.items()}
    for contract in map(load_contract, [ROOT / "contracts", *RELEASED.iterdir()])
}


def by_address(result):
    found = dict(result.steps)
    for name, step in result.steps.items():
        found |= {f"{name}[{index}]": item for index, item in enumerate(step.items or ())}
    return found


def replay(run):
    subjects = {}
    for name, reference in REFERENCES.items():
        for entry in run.records(name):
            fields = entry.fields
            subject = subjects.setdefault((name, fields.get("step")), reference.subject())
            assert subject.state == fields["from"]
            assert subject.trigger(fields["event"], **fields.get("facts", {}))
            assert (subject.taken[-1], subject.state) == (fields["transition"], fields["to"])
    assert subjects.pop(("execution", None)).state == run.result.status
    states = {key[1]: subject.state for key, subject in subjects.items()}
    for address, each in by_address(run.result).items():
        assert states.pop(address) == each.status
    makers = {
        each.fields["step"]
        for each in run.records("step")
        if each.fields["event"] in ("loop_began", "call_made")
    }
    for address, state in states.items():  # A result has no rounds, and no calls.
        assert address.rpartition("[")[0] in makers
        assert MACHINES["step"].states[state].outcome
