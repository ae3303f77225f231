"""The SDK's server, with every error as an answer like any other: JSON, within `max_tokens`."""

import asyncio
import logging
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent
from pydantic import Field, TypeAdapter, ValidationError

from planpact.documents.problems import did_you_mean, quote
from planpact.exceptions import PlanpactError
from planpact.mcp.fitting import dumped
from planpact.mcp.results import Results

DEFAULT_TOKENS = 2000
MaxTokens = Annotated[int, Field(ge=100, le=10**7, description="The most that the answer takes.")]

_log = logging.getLogger("planpact.mcp")


class Failed(Exception):
    """An answer that the client is to see as an error."""


class Server(MCPServer):
    def __init__(self, results: Results, **options: Any) -> None:
        super().__init__(**options)
        self._results = results

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        takes = {it.name: it.input_schema["properties"] for it in await self.list_tools()}
        if name not in takes:
            return await self._failure(_error(_unknown("there is no tool", name, takes)), arguments)
        try:
            result = await super().call_tool(name, arguments, context)
        except ToolError as error:
            result = await self._failure(_told(name, error), arguments)
        ignored = [each for each in arguments if each not in takes[name]]
        if ignored and isinstance(result, CallToolResult):
            said = [_unknown(f"{name} ignored the argument", it, takes[name]) for it in ignored[:5]]
            result.content.append(TextContent(type="text", text=dumped({"warnings": said})))
        return result

    async def _failure(self, told: object, arguments: dict[str, Any]) -> CallToolResult:
        try:
            max_tokens = TypeAdapter(MaxTokens).validate_python(arguments.get("max_tokens"))
        except ValidationError:
            max_tokens = DEFAULT_TOKENS
        text = await asyncio.to_thread(self._results.answer, told, max_tokens)
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)


def _told(tool: str, error: ToolError) -> object:
    """The SDK wraps whatever was raised, under a text of its own."""
    match cause := error.__cause__:
        case Failed():
            return cause.args[0]
        case PlanpactError():
            return _error(str(cause))
        case ValidationError() if not isinstance(error, UnexpectedToolError):
            wrong = (f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in cause.errors())
            return _error(f"{tool} cannot take these arguments: {'; '.join(wrong)}")
    _log.error("the tool %s failed", tool, exc_info=error)
    return _error(f"{tool} failed with {type(cause).__name__}; the server's log has the rest")


def _error(message: str) -> object:
    return {"error": {"message": message}}


def _unknown(what: str, name: str, known: dict[str, Any]) -> str:
    advice = did_you_mean(name, known) or f"There are: {', '.join(known)}."
    return f"{what} {quote(name)}. {advice}"
