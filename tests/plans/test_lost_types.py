"""A lone template that white space turns into text."""

import pytest

from planpact import load_plan
from tests.building import flow, node

INPUTS = {
    "properties": {"ids": {"type": "array", "default": [1, 2]}, "note": {"type": "string"}},
}
A = node("a", "echo")


def warned(executor, document):
    problems = executor.validate(document)
    assert {(each.code, each.severity) for each in problems} <= {("BECOMES_TEXT", "warn")}
    return problems


@pytest.mark.parametrize(
    ("written", "said", "text"),
    [
        (">\n    ${{ inputs.ids }}", "a line break after it", "[1, 2]\n"),
        ("|\n    ${{ inputs.ids }}", "write >- or |-", "[1, 2]\n"),
        (">+\n    ${{ inputs.ids }}\n", "a line break after it", "[1, 2]\n\n"),
        (">-\n\n    ${{ inputs.ids }}", "a line break before it", "\n[1, 2]"),
        (">\n    ${{ inputs.ids }} # all", "a comment after it", "[1, 2] # all\n"),
        ("'${{ inputs.ids }} '", "a space after it", "[1, 2] "),
        ("' ${{ inputs.ids }}'", "a space before it", " [1, 2]"),
        ("${{ inputs.ids }}\u200b", "U+200B after it", "[1, 2]\u200b"),
    ],
)
def test_what_stands_beside_a_lone_template_is_named(shop, tmp_path, written, said, text):
    path = tmp_path / "plan.yaml"
    path.write_text(
        "version: 2\nname: a\nsteps: [{id: a, action: echo}]\n"
        f"inputs: {{properties: {{ids: {{default: [1, 2]}}}}}}\noutputs:\n  ids: {written}\n"
    )
    (problem,) = warned(shop, load_plan(path))
    assert (problem.path, said in str(problem)) == ("/outputs/ids", True)
    assert shop.run(load_plan(path)).outputs == {"ids": text}


TEXT = "${{ inputs.ids }}\n"


@pytest.mark.parametrize(
    ("step", "path"),
    [
        (node("a", "echo", {"b": [TEXT]}), "/payload/b/0"),
        (node("a", "echo", for_each=[TEXT]), "/for_each/0"),
        (node("a", "echo", undo={"action": "echo", "payload": {"b": TEXT}}), "/undo/payload/b"),
        (node("a", "execute_plan", {"plan": flow(A), "inputs": {"b": TEXT}}), "/payload/inputs/b"),
        (
            node("a", "execute_plan", {"plan": flow(A, outputs={"b": TEXT})}),
            "/payload/plan/outputs/b",
        ),
    ],
)
def test_it_is_found_wherever_a_value_keeps_its_type(shop, step, path):
    assert [each.path for each in warned(shop, flow(step, inputs=INPUTS))] == [f"/steps/0{path}"]


@pytest.mark.parametrize(
    "step",
    [
        node("a", "echo", {"b": "${{ inputs.note }}\n"}),
        node("a", "echo", {"b": "${{ str(inputs.ids) }}\n", "c": "${{ secrets.KEY }}\n"}),
        node("a", "echo", {"b": "ids: ${{ inputs.ids }}\n", "c": "${{ 1 }} ${{ 2 }}"}),
        node("a", "shop.order", {"order_id": TEXT}),
        node("a", "echo", approval={"message": TEXT}),
        node("a", "echo", when=" ${{ len(inputs.ids) > 0 }}\n", for_each=TEXT),
    ],
)
def test_text_that_is_meant_and_a_bare_expression_get_no_warning(shop, step):
    assert shop.validate(flow(step, inputs=INPUTS)) == []


def test_where_text_is_refused_the_line_break_is_named(shop):
    step = node("a", "shop.refund", {"order_id": "A1", "amount": "${{ 1 }}\n"})
    (problem,) = shop.validate(flow(step))
    assert (problem.severity, "a line break after it" in problem.suggestion) == ("error", True)
