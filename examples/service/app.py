"""An order service. Any number of processes can run it: uvicorn app:app --workers 2"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from shop import actions

import planpact
from planpact import ExecutionContext, PlanExecutor, load_plan

logging.basicConfig(level=logging.INFO)
PLAN = load_plan("order.yaml")
executor = PlanExecutor(actions=actions, store=os.environ.get("STORE", "runs.db"))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with executor, asyncio.TaskGroup() as tasks:
        await executor.backlog()  # If the store cannot be read, the process does not start.
        tasks.create_task(executor.serve())
        yield
        await executor.drain(timeout_ms=20_000)


app = FastAPI(lifespan=lifespan)
STATUSES = {
    planpact.UnknownExecution: 404,
    planpact.NotWaiting: 409,
    planpact.DuplicateExecution: 409,
    planpact.InvalidPlan: 422,
    planpact.UsageError: 400,
    planpact.StoreError: 503,
}


@app.exception_handler(planpact.PlanpactError)
async def refuse(request: Request, error: Exception) -> JSONResponse:
    status = next((it for kind, it in STATUSES.items() if isinstance(error, kind)), 500)
    return JSONResponse({"detail": str(error)}, status)


class Order(BaseModel):
    customer: str
    cents: int


class Payment(BaseModel):
    event: str


class Approval(BaseModel):
    by: str


class Finding(BaseModel):
    by: str
    parcel: str | None


@app.put("/orders/{order}", status_code=202)
async def place(order: str, body: Order) -> dict[str, str]:
    inputs, labels = {"order": order, "cents": body.cents}, {"customer": body.customer}
    context = ExecutionContext.new(PLAN, inputs=inputs, key=order, labels=labels)
    return {"run": await executor.enqueue(PLAN, context)}


@app.post("/orders/{order}/payment", status_code=202)
async def pay(order: str, body: Payment) -> dict[str, str]:
    receipt = await executor.signal(order, "payment", key=body.event)
    return {"receipt": receipt.id}


@app.post("/orders/{order}/approval")
async def approve(order: str, body: Approval) -> dict[str, list[str]]:
    return {"decided": await executor.approve(order, "ship", by=body.by)}


@app.post("/orders/{order}/finding")
async def resolve(order: str, body: Finding) -> dict[str, list[str]]:
    """What the warehouse says of a shipment in doubt: its parcel, or null if it has none."""
    if body.parcel is None:
        return {"decided": await executor.resolve(order, "ship", by=body.by, retry=True)}
    return {"decided": await executor.resolve(order, "ship", by=body.by, output=body.parcel)}


@app.get("/orders/{order}")
async def show(order: str) -> dict[str, Any]:
    """It waits up to two seconds for the order to end."""
    try:
        result = await executor.result(order, timeout_ms=2000)
    except TimeoutError:
        return {"status": (await executor.status(order)).status}
    return {"status": result.status, "outputs": result.outputs}


@app.get("/customers/{customer}/orders")
async def orders_of(customer: str, before: str | None = None) -> list[dict[str, Any]]:
    runs = await executor.executions(labels={"customer": customer}, limit=50, before=before)
    return [{"order": run.key, "status": run.status} for run in runs]


@app.get("/waits/{reason}")
async def waits(reason: str) -> list[dict[str, Any]]:
    found = await executor.waits(reason)
    return [{"run": it.execution_id, "payload": it.payload, "message": it.message} for it in found]
