"""What five searches cost in tokens through `planpact mcp`: scripts/bench tokens

Each task is a short program that searches more than once. It is carried out three ways, and each
answer is checked: with every search returned in full; with each at the detail that it needs, and
whatever was cut fetched; and handed to `execute_code`. Requests count as well as replies.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

from mcp import Client, StdioServerParameters

from benchmark.installing import source_of, with_packages

REPOSITORY = "click==8.5.1"
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASKS = {
    "Which parameter types complete their own values?": (
        """
        own = repo_find(query="shell_complete", kind="method", under="src", detail="ids")["matches"]
        types = repo_find(query="*", kind="class", under="src/click/types.py", detail="ids")
        ids = [each["id"] for each in own]
        [t["id"].split("::")[1] for t in types["matches"] if t["id"] + ".shell_complete" in ids]
        """,
        ["ParamType", "Choice", "File", "Path"],
    ),
    "What says `No such option`, and what does it descend from?": (
        """
        hit = repo_find(query="No such option", text=True, under="src", detail="ids")["matches"][0]
        names = [hit["id"].split("::")[1].split(".")[0]]
        while names[-1] != "Exception":
            found = repo_find(query=names[-1], kind="class", limit=1)["matches"][0]
            names.append(found["signature"].split("(")[1][:-1])
        names
        """,
        ["NoSuchOption", "UsageError", "ClickException", "Exception"],
    ),
    "How wide does text wrap by default, and who wraps it?": (
        """
        found = repo_find(query="wrap text", kind="function", under="src")["matches"][0]
        name = found["id"].split("::")[1]
        users = repo_find(query=name + "(", text=True, under="src", detail="ids")["matches"]
        width = found["signature"].split("width: int=")[1].split(",")[0]
        [width, sorted(u["id"].split(".")[-1] for u in users if u["id"] != found["id"])]
        """,
        ["78", ["write_dl", "write_text", "write_usage"]],
    ),
    "Which public functions take `err`, and which of them `color` too?": (
        """
        def taking(word):
            found = repo_find(query=word, text=True, kind="function", under="src")["matches"]
            return [f["id"].split("::")[1] for f in found if word in f["signature"]]
        coloured = taking("color: ")
        sorted([name, name in coloured] for name in taking("err: ") if name[0] != "_")
        """,
        [["confirm", False], ["echo", True], ["pause", False], ["prompt", False], ["secho", True]],
    ),
    "Which methods of `Command` make a context, and which class do they use?": (
        """
        found = repo_find(query="make_context(", text=True, under="src/click/core.py", detail="ids")
        names = sorted(f["id"].split("::")[1] for f in found["matches"] if "::Command." in f["id"])
        kind = repo_find(query="Command.context_class", limit=1)["matches"][0]["signature"]
        [names, kind.split(" = ")[1]]
        """,
        [["Command.main", "Command.make_context"], "Context"],
    ),
}


class Meter:
    def __init__(self, client, tokenizer):
        self._client, self._tokenizer, self.tokens, self.fullest = client, tokenizer, 0, 0

    async def call(self, tool, **arguments):
        reply = await self._client.call_tool(tool, arguments)
        text = reply.content[0].text
        if reply.is_error:
            sys.exit(text)
        asked, given = (
            len(self._tokenizer.encode(it).ids) for it in (tool + json.dumps(arguments), text)
        )
        self.tokens += asked + given
        self.fullest = max(self.fullest, given / arguments.get("max_tokens", 2000))
        return json.loads(text)

    async def search(self, **arguments):
        answer = await self.call("search_repo", **arguments)
        matches = answer["result"]["matches"]
        while cuts := answer.get("omitted"):
            place = {"handle": answer["handle"], "path": cuts[0]["path"], "offset": cuts[0]["next"]}
            matches += (answer := await self.call("fetch_result", **place))["result"]
        return {"matches": [{"id": it} if isinstance(it, str) else it for it in matches]}

    async def step_by_step(self, program, **forced):
        def repo_find(**arguments):
            return asyncio.run_coroutine_threadsafe(
                self.search(**arguments | forced), loop
            ).result()

        def run():
            *body, last = program.splitlines()
            exec("\n".join(body), names := {"repo_find": repo_find})
            return eval(last, names)

        loop = asyncio.get_running_loop()
        return await asyncio.to_thread(run)

    async def as_code(self, program):
        return (await self.call("execute_code", code=program))["result"]["result"]


async def main(root, tokenizer):
    print("| | full results | the detail needed | as code |\n|---|---:|---:|---:|")
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "planpact", "mcp"], cwd=root
    )
    totals, fullest = [0, 0, 0], 0
    async with Client(command) as client:
        for question, (text, right) in TASKS.items():
            program, meters = dedent(text).strip(), [Meter(client, tokenizer) for _ in totals]
            answers = [
                await meters[0].step_by_step(program, detail="full", max_tokens=10**7),
                await meters[1].step_by_step(program),
                await meters[2].as_code(program),
            ]
            if answers != [right] * 3:
                sys.exit(f"{question} {answers}")
            totals = [total + each.tokens for total, each in zip(totals, meters, strict=True)]
            fullest = max(fullest, meters[1].fullest)
            print(f"| {question} | {' | '.join(f'{each.tokens:,}' for each in meters)} |")
        saved = (f"{each:,} ({1 - each / totals[0]:.0%} fewer)" for each in totals[1:])
        print(f"| all five | {totals[0]:,} | {' | '.join(saved)} |")
        probe = Meter(client, tokenizer)
        for detail in "ids", "signatures", "short", "full":
            for most in 100, 300, 1000, 5000:
                await probe.call("search_repo", query="*", detail=detail, max_tokens=most)
    print(f"\nThe fullest answer took {max(fullest, probe.fullest):.0%} of its max_tokens.")


with tempfile.TemporaryDirectory() as folder:
    with_packages(Path(folder, "packages"), "tokenizers<1", "huggingface_hub")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from tokenizers import Tokenizer

    asyncio.run(main(source_of(REPOSITORY, Path(folder))[0], Tokenizer.from_pretrained(TOKENIZER)))
