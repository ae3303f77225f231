"""An abandoned transition leaves its effects done, and the auditor counts them."""

import json

import pytest

from planpact.contracts import EffectFailed
from tests.audit.forging import audited, withheld
from tests.contracts.making import contract_of, import_generated, module_of
from tests.contracts.test_instance import Shop

_MOVES = {
    "open": ("new", "ready", ["hold"]),
    "pay": ("ready", "paid", ["charge", "tell"]),
    "ship": ("paid", "done", ["send", "tell"]),
    "drop": ("ready", "dropped", ["release", "tell"]),
    "void": ("paid", "ready", ["refund", "tell"]),
}


def order(claim, is_chart, with_void):
    moves = {name: it for name, it in _MOVES.items() if with_void or name != "void"}
    working = dict.fromkeys(["new", "ready", "paid"])
    return {
        "name": "order",
        "initial": "new",
        "states": {
            **({"live": {"states": working}} if is_chart else working),
            "done": {"outcome": "success"},
            "dropped": {"outcome": "failure"},
        },
        "events": dict.fromkeys(_MOVES),
        "effects": dict.fromkeys(each for *_, effects in moves.values() for each in effects),
        "transitions": [
            {"id": name, "from": source, "on": name, "to": target, "do": effects}
            for name, (source, target, effects) in moves.items()
        ],
        "properties": [{"id": "p", **claim}],
    }


@pytest.fixture(params=[False, True], ids=["flat", "statechart"])
def audit_of(request, tmp_path):
    """In a story, `pay!` is abandoned as `tell` raises; `pay?` is resumed after `charge` does."""

    def audit_of(claim, story):
        contract = contract_of(tmp_path / "c", order(claim, request.param, "void" in story))
        module, lines = module_of(import_generated(contract, tmp_path), "order"), []
        instance = module.start(shop := Shop(), journal=lines.append)
        for word in story.split():
            shop.failing = {"!": ["tell"], "?": ["charge"]}.get(word[-1], [])
            try:
                instance.send(module.MACHINE.event(word.strip("!?")))
            except EffectFailed:
                instance.abandon() if word.endswith("!") else instance.resume()
        records = list(map(json.loads, lines))
        report = audited(records, contracts=[contract.folder])
        assert audited(withheld(records), contracts=[contract.folder]).findings == report.findings
        return report, records

    return audit_of


ONCE = {"at_most_once": ["charge"]}
BETWEEN = {"after": [{"on": "pay"}], "until": [{"on": "void"}]}


@pytest.mark.clauses("AUD-10")
@pytest.mark.parametrize(
    ("claim", "story", "fault", "at"),
    [
        (ONCE, "open pay! pay ship", "charge happens twice", "charge"),
        (ONCE, "open pay! pay!", "charge happens twice", "charge"),
        (ONCE, "open pay! pay", "charge happens twice", "charge"),
        (ONCE | BETWEEN, "open pay! pay ship", "charge happens twice", "charge"),
        ({"to": "dropped", "never": ["charge"]}, "open pay! drop", "charge happens,", "drop"),
        (
            {"after": [{"does": "release"}], "never": ["charge"]},
            "open drop! pay",
            "charge happens,",
            "charge",
        ),
        ({"last": ["send"]}, "open pay ship! void", "refund happens after send", "refund"),
        (
            {"after": [{"does": "release"}], "order": ["hold", "charge"]},
            "open drop! pay",
            "charge happens before hold",
            "charge",
        ),
    ],
)
def test_an_abandoned_transition_can_break_a_property(audit_of, claim, story, fault, at):
    report, records = audit_of(claim, story)
    (finding,) = [each for each in report.findings if each.aspect != "completeness"]
    assert (report.status, finding.clause) == ("invalid", "AUD-10")
    assert finding.message.startswith(f'"p" does not hold: {fault}')
    named = [it["seq"] for it in records if at == it.get("action", it.get("event"))]
    assert finding.record == named[-1]


@pytest.mark.clauses("AUD-10")
@pytest.mark.parametrize(
    ("claim", "story"),
    [
        (ONCE, "open pay! drop"),
        (ONCE, "open drop! pay ship"),
        (ONCE | BETWEEN, "open drop! pay void pay ship"),
        ({"to": "dropped", "never": ["charge"]}, "open pay! pay ship"),
        ({"after": [{"on": "drop"}], "never": ["charge"]}, "open drop! pay ship"),
        ({"order": ["hold", "charge", "send"]}, "open pay! pay ship"),
    ],
)
def test_an_abandoned_transition_that_breaks_none_is_no_finding(audit_of, claim, story):
    assert audit_of(claim, story)[0].status == "valid"


@pytest.mark.clauses("AUD-10")
def test_a_call_that_raised_is_not_counted_and_the_report_says_so(audit_of):
    report, _ = audit_of(ONCE, "open pay? ship")
    assert report.status == "valid"
    assert any('"p" counts charge only where it returned' in each for each in report.not_checked)
