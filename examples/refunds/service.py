"""An asyncio host: python service.py submit PLAN | recover | approve NAME | redrive"""

import asyncio
import sys

from shop import LEDGER, actions, lines_of

from planpact import ExecutionContext, ExecutionHandle, PlanExecutor, load_plan


async def attend(executor: PlanExecutor, handle: ExecutionHandle) -> None:
    """Until the run ends, or waits for approvals alone."""
    while (status := await handle.idle()).status == "waiting":
        if not (doubts := [each for each in status.waiting if each.reason == "in_doubt"]):
            print("waiting for approval:", *(each.payload["order"] for each in status.waiting))
            return
        for each in doubts:  # The executor cannot know whether it was paid. The bank does.
            if "{order} {amount}".format_map(each.payload) in lines_of(LEDGER):
                await executor.resolve(handle.id, each.step, by="ledger", output=each.payload)
            else:
                await executor.resolve(handle.id, each.step, by="ledger", retry=True)
    result = await handle.result()
    emails = result.steps["email"].items or ()
    failed = [each.item["order"] for each in emails if each.error]
    sent = sum(each.attempts for each in emails) - len(failed)
    print(f"{result.status}: {result.outputs}, {sent} emails sent, failed: {failed}")


async def main(command: str, argument: str = "") -> int:
    async with PlanExecutor(actions=actions, store="runs.db", sign_key="audit.key") as executor:
        if command == "submit":
            plan = load_plan(argument)
            if problems := executor.validate(plan):
                print(*problems, sep="\n")
                return 1
            context = ExecutionContext.new(plan, user_id="support")
            await attend(executor, await executor.start(plan, context))
        elif command == "redrive":
            latest, *_ = await executor.executions()
            await attend(executor, await executor.redrive(latest.execution_id, user_id="support"))
        elif command in ("approve", "recover"):
            for run in await executor.executions("waiting") if command == "approve" else ():
                await executor.approve(run.execution_id, "refund", by=argument)
            for run in await executor.executions("interrupted"):  # As at every start-up.
                await attend(executor, await executor.resume(run.execution_id))
        else:
            print(__doc__)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:3] or ["help"])))
