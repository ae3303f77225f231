"""What is found in a version 2 plan before anything runs."""

import pytest
from jsonschema import Draft202012Validator

from planpact import Actions, InvalidPlan, PlanExecutor, load_plan
from planpact.actions.registry import registered
from planpact.plans.specialising import plan_schema
from tests.building import flow, node, plan, step

LOOKUP = node("lookup", "shop.order", {"order_id": "A1"})
EACH = node("each", "shop.order", {"order_id": "${{ item }}"}, for_each=["A1"])
INPUTS = {"properties": {"n": {"type": "integer", "default": 1}}, "additionalProperties": False}


def refund(amount=1, **fields):
    return node("refund", "shop.refund", {"order_id": "A1", "amount": amount}, **fields)


def reading(expression, **fields):
    return flow(LOOKUP, EACH, refund(f"${{{{ {expression} }}}}", **fields), inputs=INPUTS)


def child(*steps, inputs=None, **fields):
    return node("child", "execute_plan", {"plan": flow(*steps, **fields), "inputs": inputs or {}})


@pytest.mark.clauses("EXP-6")
def test_a_missing_a_misspelt_and_a_wrongly_typed_field_are_reported_at_once(shop, calls):
    payload = {"order_id": "${{ steps.lookup.output.total }}"}
    document = flow(
        LOOKUP, node("a", "shop.refund", payload), refund("${{ steps.lookup.output.totl }}")
    )
    missing, mistyped, misspelt = problems = shop.validate(document)
    assert [(it.code, it.path, it.expected, it.found) for it in problems] == [
        ("INVALID_PAYLOAD", "/steps/1/payload", "amount", "nothing"),
        ("TYPE_MISMATCH", "/steps/1/payload/order_id", "a string", "a number"),
        ("UNKNOWN_FIELD", "/steps/2/payload/amount", "id, total, refundable", "totl"),
    ]
    assert (misspelt.suggestion, mistyped.suggestion) == (
        'Did you mean "total"?',
        "Convert it with str(...).",
    )
    assert '"amount" is missing' in missing.message
    result = shop.run(document)
    assert (result.status, result.error.error_code, calls) == ("failure", "INVALID_PAYLOAD", [])
    assert result.error.context["problems"] == [each.to_dict() for each in problems]
    assert (result.to_dict()["steps"], result.outputs) == ({}, {})


@pytest.mark.clauses("RUN-3", "PLN-3", "EXP-6", "SEC-1")
@pytest.mark.parametrize(
    ("document", "code", "said"),
    [
        (reading("steps.lokup.output.total"), "DEPENDENCY_UNRESOLVED", '"lookup"'),
        (reading("steps.refund.output.a"), "DEPENDENCY_UNRESOLVED", "itself"),
        (reading("steps.lookup.total"), "UNKNOWN_FIELD", "steps.lookup.output.total"),
        (reading("steps.lookup.outputs.total"), "UNKNOWN_FIELD", '"output"'),
        (reading("len(steps.lookup.items)"), "UNKNOWN_FIELD", "no for_each"),
        (reading("len(steps)"), "INVALID_EXPRESSION", "steps.ID.output"),
        (reading("inputs.m"), "UNKNOWN_FIELD", "inputs has n"),
        (reading("n"), "UNKNOWN_NAME", "inputs.n"),
        (reading("item"), "UNKNOWN_NAME", "no for_each"),
        (reading("steps.each.output.total"), "TYPE_MISMATCH", "[0].total"),
        (reading("sum([o.totl for o in steps.each.output])"), "UNKNOWN_FIELD", '"total"'),
        (reading("steps.each.items[0].output.totl"), "UNKNOWN_FIELD", '"total"'),
        (reading("item.totl", for_each="steps.each.output"), "UNKNOWN_FIELD", '"total"'),
        (reading("steps.lookup.output"), "TYPE_MISMATCH", "its keys: total"),
        (reading("steps.lookup.output.total + 'a'"), "TYPE_MISMATCH", "expected a number"),
        (reading("len(inputs.n)"), "TYPE_MISMATCH", "to len"),
        (reading("1 if inputs.n else 2"), "TYPE_MISMATCH", "Compare it"),
        (reading("secrets.N"), "TYPE_MISMATCH", "a secret"),
        (reading("len(secrets.N)"), "MISPLACED_SECRET", "nothing else inside"),
        (reading("steps.lookup.output.total", after=["lookup"]), "UNGUARDED_READ", "default("),
        (reading(1, when="inputs.n"), "TYPE_MISMATCH", "true or false"),
        (reading(1, when="a && b"), "INVALID_EXPRESSION", '"and"'),
        (reading(1, when="{{ inputs.n }}"), "INVALID_EXPRESSION", "${{ ... }}"),
        (reading(1, when="item > 1", for_each=[1]), "UNKNOWN_NAME", "filter the list"),
        (reading(1, for_each="inputs.n"), "TYPE_MISMATCH", "a list"),
        (reading(1, for_each=["x for x in inputs.xs"]), "INVALID_EXPRESSION", "quotes"),
        (reading(1, for_each=["x.upper() for x in xs"]), "INVALID_EXPRESSION", "quotes"),
        (reading("item", for_each=["waiting for it in vain"]), "TYPE_MISMATCH", "a number"),
        (reading("item.b", for_each=[{"a": "${{ 1 }}"}]), "UNKNOWN_FIELD", "item has a"),
        (
            flow(LOOKUP, inputs={"properties": {"a": {"type": "string", "default": 5}}}),
            "INVALID_PAYLOAD",
            "/inputs/properties/a/default",
        ),
        (reading(1, after=["lokup"]), "DEPENDENCY_UNRESOLVED", '"lookup"'),
        (reading(1, dependsOn=[]), "INVALID_PAYLOAD", '"depends_on"'),
        (reading(1, needs=[]), "INVALID_PAYLOAD", '"depends_on"'),
        (reading(1, depends_on="lookup"), "INVALID_PAYLOAD", '["lookup"]'),
        (reading(1, on_failure="Skip"), "INVALID_PAYLOAD", '"skip"'),
        (reading(1, on_failure="retry"), "INVALID_PAYLOAD", "max_attempts"),
        (flow(refund("${{ 1 }} ")), "TYPE_MISMATCH", "all of the string"),
        (flow(refund("${{ 1 ")), "INVALID_EXPRESSION", "not closed"),
        (flow(refund(-1)), "INVALID_PAYLOAD", "cannot be negative"),
        (
            flow(LOOKUP | {"id": "send-email"}, refund("${{ steps.send-email.output.total }}")),
            "DEPENDENCY_UNRESOLVED",
            'steps["send-email"]',
        ),
        (
            flow(
                LOOKUP | {"when": "steps.refund.status == 'failed'", "after": ["refund"]},
                refund("${{ steps.lookup.output.total }}"),
            ),
            "DEPENDENCY_UNRESOLVED",
            "lookup -> refund -> lookup",
        ),
        (flow(LOOKUP | {"id": "a b"}), "INVALID_PAYLOAD", "letters, digits"),
        (flow(LOOKUP, outputs={"a": "${{ secrets.A }}"}), "MISPLACED_SECRET", "outside a payload"),
        (
            flow(LOOKUP, outputs={"a": "${{ steps.lookup.output.totl }}"}),
            "UNKNOWN_FIELD",
            '"total"',
        ),
        (flow(LOOKUP, inputs={"type": "objekt"}), "INVALID_PAYLOAD", "not a valid JSON Schema"),
        (flow(LOOKUP, inputs={"type": "array"}), "INVALID_PAYLOAD", "are an object"),
        (flow(LOOKUP, retry_policy={}), "INVALID_PAYLOAD", '"retry"'),
        (flow(LOOKUP, version="2"), "INVALID_PAYLOAD", "Remove the quotes"),
        ({"name": "a", "steps": [LOOKUP]}, "INVALID_PAYLOAD", "Add `version: 2`"),
        (plan(step(1, "echo", when="true")), "INVALID_PAYLOAD", "needs `version: 2`"),
        (flow(child(node("a", "absent"))), "ACTION_NOT_FOUND", "/payload/plan/steps/0/action"),
        (
            flow(LOOKUP, child(refund("${{ steps.lookup.output.total }}"))),
            "DEPENDENCY_UNRESOLVED",
            "no step",
        ),
        (flow(child(LOOKUP, inputs={"a": "${{ secrets.A }}"})), "MISPLACED_SECRET", "inherits"),
        (
            flow(child(LOOKUP, outputs={"total": 1}), refund("${{ steps.child.output.totl }}")),
            "UNKNOWN_FIELD",
            '"total"',
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_one_slip_is_one_problem_that_names_its_mend(shop, calls, document, code, said):
    (problem,) = [each for each in shop.validate(document) if each.severity == "error"]
    assert (problem.code, said in str(problem)) == (code, True), problem
    assert (shop.run(document).status, calls) == ("failure", [])


@pytest.mark.parametrize(
    ("given", "code"), [("a", "INVALID_PAYLOAD"), ("${{ str(1) }}", "TYPE_MISMATCH")]
)
def test_what_a_parent_gives_is_checked_against_its_childs_inputs(shop, given, code):
    payload = {"plan": flow(LOOKUP, inputs=INPUTS), "inputs": {"n": given}}
    (problem,) = shop.validate(flow(node("child", "execute_plan", payload)))
    assert (problem.code, problem.path) == (code, "/steps/0/payload/inputs/n")


@pytest.mark.clauses("EXP-6")
@pytest.mark.parametrize(
    "document",
    [
        reading("default(steps.lookup.output.total, 0)", after=["lookup"]),
        reading(
            "steps.lookup.output.total", after=["lookup"], when="steps.lookup.status == 'succeeded'"
        ),
        reading("steps.lookup.output.total if steps.lookup.error == null else 0", after=["lookup"]),
        reading("steps.lookup.output.total", after=["lookup"], depends_on=["lookup"]),
        reading(
            "steps.lookup.output.total",
            after=["lookup"],
            for_each="[1] if steps.lookup.error == null else []",
        ),
        reading("1 if true else 'never'"),
        reading("max([item.total for item in steps.each.output if item != null])"),
        reading("len([steps.a for steps in [{'a': 1}]]) + len([1 for index in []])"),
        reading("item + index", for_each=[1, "${{ inputs.n }}"], when="${{ inputs.n > 0 }}"),
        flow(
            node("a", "echo", {"x": 1}),
            refund("${{ steps.a.output.x }}"),
            retry={"max_attempts": 1},
        ),
        flow(node("a", "echo", {"text": "$${{ not an expression", "path": "inputs.json"})),
    ],
)
def test_what_may_be_right_is_not_refused_and_runs(shop, actions, document):
    assert shop.validate(document) == []
    assert shop.run(document).status == "success"
    Draft202012Validator(plan_schema(list(registered(actions).values()))).validate(document)


@pytest.mark.parametrize(
    ("document", "code"),
    [
        (
            flow(LOOKUP | {"on_failure": "skip"}, refund("${{ steps.lookup.output.total }}")),
            "TOLERATED_DEPENDENCY",
        ),
        (flow(refund(timeout_ms=9000)), "TIMEOUT_NOT_ENFORCED"),
        (reading(1, when="steps.lookup.status == 'failed'"), "STATUS_ALWAYS_GOOD"),
        (reading(1, when="steps.lookup.status == 'ok'", after=["lookup"]), "NEVER_EQUAL"),
        (reading("default(steps.lookup.output.totl, 1)"), "UNKNOWN_FIELD"),
        (
            flow(node("a", "echo", when="false and inputs.m"), inputs={"properties": {"n": {}}}),
            "UNKNOWN_FIELD",
        ),
        (flow(node("a", "echo", {"a": "Dear {{ name }}"})), "NOT_A_TEMPLATE"),
        (flow(node("a", "echo", {"a": "${inputs.n}"})), "NOT_A_TEMPLATE"),
        (flow(node("a", "echo", {"${{ inputs.n }}": 1})), "NOT_A_TEMPLATE"),
        (flow(node("a", "echo", for_each=["inputs.n"])), "NOT_A_TEMPLATE"),
        (flow(LOOKUP, inputs={"n": {"type": "integer"}}), "NOT_A_KEYWORD"),
        (flow(LOOKUP, retry={"backoff_ms": 5}), "RETRY_INEFFECTIVE"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_trap_is_a_warning_and_the_plan_still_runs(shop, document, code):
    assert [(each.code, each.severity) for each in shop.validate(document)] == [(code, "warn")]
    assert shop.run(document).status == "success"


@pytest.mark.parametrize(
    ("waits", "is_cut"),
    [
        ({"backoff_ms": 60_001}, True),
        ({"backoff_ms": 60_000}, False),
        ({"backoff_ms": 120_000, "max_backoff_ms": 120_000}, False),
    ],
)
def test_a_backoff_that_the_default_maximum_would_shorten_is_a_warning(shop, waits, is_cut):
    retry = {"max_attempts": 2, **waits}
    old = plan(step(1, "echo"), retry_policy=retry)
    for document, at in (flow(LOOKUP, retry=retry), "/retry"), (old, "/retry_policy"):
        found = [(each.code, each.path) for each in shop.validate(document)]
        assert found == [("RETRY_INEFFECTIVE", f"{at}/backoff_ms")] * is_cut


def test_loading_finds_what_needs_no_actions_with_its_line(tmp_path):
    text = "version: 2\nname: a\nsteps:\n- id: a\n  action: b\n  payload:\n    c: ${{ input.c }}\n"
    (tmp_path / "plan.yml").write_text(text)
    with pytest.raises(InvalidPlan, match=r'plan\.yml:7: .* Did you mean "inputs"'):
        load_plan(tmp_path / "plan.yml")


@pytest.mark.clauses("LIM-1")
@pytest.mark.parametrize(
    ("limits", "document", "path"),
    [
        ({"max_steps": 2}, flow(LOOKUP, child(LOOKUP)), "/steps"),
        ({"max_depth": 1}, flow(child(child(LOOKUP))), "/steps/0/payload/plan" * 2),
        (
            {"max_attempts": 2},
            flow(child(LOOKUP, retry={"max_attempts": 3})),
            "/steps/0/payload/plan/retry/max_attempts",
        ),
        (
            {"max_attempts": 2},
            plan(step(1, "echo"), retry_policy={"max_attempts": 3}),
            "/retry_policy/max_attempts",
        ),
        ({"max_timeout_ms": 50}, flow(LOOKUP, timeout_ms=51), "/timeout_ms"),
        ({"max_parallel": 4}, flow(LOOKUP, max_parallel=5), "/max_parallel"),
        ({"allowed_actions": ["shop.o*"]}, flow(LOOKUP, refund()), "/steps/1/action"),
    ],
)
def test_a_plan_cannot_ask_for_more_than_the_host_allows(
    shop, actions, calls, limits, document, path
):
    executor = PlanExecutor(actions=actions, limits=limits)
    assert [(it.code, it.path) for it in executor.validate(document)] == [
        ("RESOURCE_EXHAUSTED", path)
    ]
    result = executor.run(document, environment={"tenant": "a"})
    assert (result.error.error_code, calls) == ("RESOURCE_EXHAUSTED", [])


@pytest.mark.clauses("LIM-1")
def test_a_default_timeout_is_lowered_to_the_hosts(actions):
    result = PlanExecutor(actions=actions, limits={"max_timeout_ms": 30}).run(
        flow(node("a", "hang"))
    )
    assert (result.error.error_code, "30 ms" in result.error.message) == ("PLAN_TIMEOUT", True)


def test_every_bad_step_of_a_long_plan_is_found(shop):
    steps = [node(f"s{n}", "echo", {"a": list(range(40))}) for n in range(3000)]
    steps[5]["wen"], steps[-1]["depends_on"], steps[-2]["aftr"] = "true", ["absent"], []
    paths = [each.path for each in shop.validate(flow(*steps))]
    assert paths == ["/steps/5/wen", "/steps/2998/aftr", "/steps/2999/depends_on/0"]


def test_an_inputs_schema_that_expands_without_bound_is_refused(shop):
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    (problem,) = shop.validate(
        flow(LOOKUP, inputs={"$ref": "#/$defs/d0", "$defs": twice | {"d60": {}}})
    )
    assert "100,000" in problem.message


@pytest.mark.parametrize(
    "bad",
    [
        node("a", "absent"),
        node("a", "shop.refund"),
        refund("a lot"),
        refund(dependsOn=[]),
        node("a", "shop.refund", {"order_id": "a", "amount": 1, "speed": "quick"}),
        child(refund("a lot")),
    ],
)
def test_the_specialised_schema_refuses_what_is_plain_to_see(shop, actions, bad):
    schema = plan_schema(list(registered(actions).values()))
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid(flow(child(refund("${{ 1 }}"))))
    assert not Draft202012Validator(schema).is_valid(flow(bad))


def test_the_specialised_schema_follows_an_actions_own_references():
    actions = Actions()
    tree = {"type": "object", "properties": {"size": {"$ref": "#/$defs/n"}, "next": {"$ref": "#"}}}
    actions.register("grow", payload_schema=tree | {"$defs": {"n": {"type": "integer"}}})(
        lambda payload: None
    )
    validator = Draft202012Validator(plan_schema(list(registered(actions).values())))
    fits = [
        validator.is_valid(flow(node("a", "grow", {"next": {"size": it}})))
        for it in (1, "${{ 1 }}", "a")
    ]
    assert fits == [True, True, False]
