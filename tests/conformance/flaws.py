"""The table of flawed executors, with those that only misreport a result or skip a check."""

from dataclasses import replace

from tests.conformance.independent import Independent, error

FLAWED = {}


def breaks(*clauses):
    def register(executor):
        FLAWED[executor] = set(clauses)
        return executor

    return register


def rewriting(name, clauses, change):
    """One whose results are changed, with the fields that `change` gives for each."""

    def result(self, *arguments):
        sound = Independent.result(self, *arguments)
        return replace(sound, **change(sound) or {})

    breaks(*clauses.split())(type(name, (Independent,), {"result": result}))


def overlooking(name, clause, *messages):
    """One that admits plans with these problems."""

    def problems(self, plan, ctx):
        return (it for it in Independent.problems(self, plan, ctx) if it[1] not in messages)

    breaks(clause)(type(name, (Independent,), {"problems": problems}))


def mending(name, clause, mend):
    """One that checks the documents only after `mend` has hidden a fault in them."""

    def well_formed(self, plan, ctx):
        return Independent.well_formed(self, *mend(dict(plan), ctx))

    breaks(clause)(type(name, (Independent,), {"well_formed": well_formed}))


def code_of(result):
    return result.error and result.error["error_code"]


def ignoring_as_skipping(plan):
    skip = {"on_failure": "skip"}
    steps = [it | skip if it["on_failure"] == "ignore" else it for it in plan["steps"]]
    return plan | {"steps": steps}


GREEN = {"status": "success", "error": None}
SOME_ID = "00000000-0000-4000-8000-000000000000"

rewriting(
    "GreenOverAFailedStep",
    "OUT-1 OUT-2 OUT-3",
    lambda it: it.error and it.error["step_id"] and GREEN,
)
rewriting("PartialAsSuccess", "OUT-1 OUT-2", lambda it: it.status == "partial" and GREEN)
rewriting(
    "ListsNoErrors",
    "OUT-2",
    lambda it: it.status == "partial" and {"error": it.error | {"context": {}}},
)
rewriting("TimeInSeconds", "DOC-1", lambda it: {"completed_at": it.completed_at // 1000})
rewriting("CountsFailedSteps", "DOC-8", lambda it: it.steps_executed and {"steps_executed": 2})
rewriting(
    "InventsOutputs",
    "DOC-8",
    lambda it: {"result_payload": dict.fromkeys(it.result_payload, "ok")},
)
rewriting(
    "AlwaysRecoverable",
    "DOC-9",
    lambda it: it.error and {"error": it.error | {"recoverable": True}},
)
rewriting(
    "MildReservedCode",
    "ERR-1",
    lambda it: code_of(it) == "CONTEXT_MISSING" and {"error": error("CONTEXT_MISSING", "error")},
)
rewriting("TidiesIds", "ADM-2", lambda it: "-" not in it.plan_id and {"plan_id": SOME_ID})
rewriting(
    "NamesNoCycle",
    "ADM-4",
    lambda it: code_of(it) == "DEPENDENCY_UNRESOLVED" and {"error": error(code_of(it))},
)
rewriting(
    "HaltsWithNoCause",
    "POL-2",
    lambda it: (
        code_of(it) == "EXECUTION_HALTED"
        and it.error["step_id"]
        and {"error": it.error | {"cause": None}}
    ),
)
rewriting(
    "DeadlineAsPlanTimeout",
    "TIM-5",
    lambda it: (
        code_of(it) == "DEADLINE_EXCEEDED"
        and it.error["message"] != "deadline"
        and {"error": error("PLAN_TIMEOUT")}
    ),
)

overlooking("AdmitsAnotherPlan", "ADM-3", "documents")
overlooking("AdmitsTooLittleTime", "ADM-5", "deadline")
overlooking("AdmitsMissingContext", "ADM-6", "environment")
overlooking("AdmitsAnUnknownAction", "ADM-7", "action")
overlooking("AdmitsAnyPayload", "ADM-8", "payload")

mending("TakesAnyId", "DOC-2", lambda plan, ctx: (plan, ctx | {"execution_id": SOME_ID}))
mending("TakesNull", "DOC-3", lambda plan, ctx: (plan | {"priority": 0}, ctx))
mending("TakesAnyName", "DOC-4", lambda plan, ctx: (plan | {"name": "a"}, ctx))
mending("TakesAnyPolicy", "DOC-5", lambda plan, ctx: (ignoring_as_skipping(plan), ctx))
mending("TakesAnyRetryPolicy", "DOC-6", lambda plan, ctx: (plan | {"retry_policy": {}}, ctx))
mending("TakesAnyCorrelation", "DOC-7", lambda plan, ctx: (plan, ctx | {"correlation_context": {}}))
