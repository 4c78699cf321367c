"""How full the agents keep a server, what a plug-in's thread costs, and how many questions `serve` answers.

    python benchmarks/agent_speed.py [agents lock_step threads serve]

The reader is a stub on loopback with log-normal latency, which searches one to four times for a question. The
lock-step baseline sends each turn's requests in batches of 256 and waits for each batch, and pays nothing for its
searches or its start. The plain server encodes and searches each request alone, with sentence-transformers and FAISS.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web
from server_use import CONCURRENCY, job_of, ours, prepare, report
from slow_server import slow_server

BLOCKING = """
import json, urllib.request
from sigmavortex import Answer

def blocking(query, url):
    body = json.dumps({"messages": [{"role": "user", "content": f"Question: {query.text}"}]}).encode()
    for _ in range(3):
        urllib.request.urlopen(url, body).read()
    return Answer("done")
"""


def searches_for(question: str) -> int:
    return 1 + zlib.crc32(question.encode()) % 4


def agent_reply(question: str, body: dict[str, Any]) -> dict[str, Any]:
    said = "".join(message["content"] or "" for message in body["messages"][1:])
    done = said.count("<information>") + sum(message["role"] == "tool" for message in body["messages"])
    if done >= searches_for(question):
        return {"content": "<answer> Tavrin </answer>"}
    if "tools" not in body:
        return {"content": f"<think>Hm.</think><search>{question} {done}</search>"}
    function = {"name": "search", "arguments": json.dumps({"text": f"{question} {done}"})}
    return {"content": "", "tool_calls": [{"id": f"call{done}", "type": "function", "function": function}]}


def agents(folder: Path, questions: int) -> None:
    (folder / "mine.py").write_text(BLOCKING)
    for system in ("search_r1", "search_agent", "a blocking plug-in"):
        for executor, options in {"on Ray": [], "in process": ["--in-process"]}.items():
            with slow_server(reply=agent_reply) as server:
                plugin = {"method": "mine:blocking", "url": f"{server.url}/chat/completions"}
                systems = {"systems": [system]} if "_" in system else {"plugins": {"mine": plugin}}
                seconds, _ = ours(folder, server, job_of(folder, questions) | systems, options)
                report(f"{system}, {executor}", server, seconds, is_iterative=True)


async def lock_step(url: str, questions: list[str]) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def ask(question: str) -> None:
            body = {"messages": [{"role": "user", "content": f"Question: {question}"}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                await response.read()

        for turn in range(5):
            active = [question for question in questions if searches_for(question) >= turn]
            for start in range(0, len(active), CONCURRENCY):
                await asyncio.gather(*map(ask, active[start : start + CONCURRENCY]))


def thread_cost(questions: int = 4096, calls: int = 4) -> None:
    from sigmavortex.concurrency.waiting import concurrently, run_strand, run_to_end, wait
    from sigmavortex.plugins.threads import UserThread

    def call() -> None:
        wait(asyncio.sleep(0))

    def on_a_thread() -> None:
        thread = UserThread("method", 512)
        thread.run(lambda: [thread.call(call) for _ in range(calls)])

    seconds = []
    for question in (on_a_thread, lambda: [call() for _ in range(calls)]):
        start = time.perf_counter()
        run_to_end(run_strand(partial(concurrently, [question] * questions)))
        seconds.append(time.perf_counter() - start)
    print(f"A thread with {calls} calls costs {1000 * (seconds[0] - seconds[1]) / questions:.2f} ms a question.")


def plain_server(folder: Path) -> None:
    import faiss
    from sentence_transformers import SentenceTransformer

    model, index = (
        SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"),
        faiss.read_index(str(folder / "minilm_Flat.index")),
    )
    documents = list(map(json.loads, (folder / "corpus.jsonl").read_text().splitlines()))

    async def retrieve(request: web.Request) -> web.Response:
        body = await request.json()
        _, rows = index.search(model.encode(body["queries"]), body["topk"])
        return web.json_response({"result": [[documents[row] for row in found] for found in rows]})

    async def serve() -> None:
        (application := web.Application()).router.add_post("/retrieve", retrieve)
        await (runner := web.AppRunner(application, access_log=None)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        print(f"http://127.0.0.1:{runner.addresses[0][1]}/retrieve", flush=True)
        await asyncio.Event().wait()

    asyncio.run(serve())


@contextmanager
def started(*command: Any) -> Iterator[str]:
    """Gives the address that ends the server's first line."""
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


async def questions_a_second(url: str, questions: list[str]) -> float:
    waiting = random.Random(0).sample(questions, len(questions))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True) as session:

        async def client() -> None:
            while waiting:
                async with session.post(url, json={"queries": [waiting.pop()], "topk": 3}) as response:
                    assert len((await response.json())["result"][0]) == 3

        start = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(CONCURRENCY)))
    return len(questions) / (time.perf_counter() - start)


def serve_speed(folder: Path, job: dict[str, Any], questions: list[str]) -> None:
    (folder / "serve.yaml").write_text(json.dumps(job, default=str))
    commands = {
        "serve": ["-m", "sigmavortex", "serve", folder / "serve.yaml", "--port", 0, "--cache", folder / "cache"],
        "A plain server": [__file__, "--plain", folder],
    }
    for name, command in commands.items():
        with started(*command) as url:
            print(f"{name}: {asyncio.run(questions_a_second(url, questions)):,.0f} questions a second", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["agents", "lock_step", "threads", "serve"])
    parser.add_argument("--questions", type=int, default=1024)
    parser.add_argument("--passages", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if {"agents", "serve"} & set(arguments.parts):
            prepare(folder, arguments.passages)
        (folder / "questions").mkdir(exist_ok=True)
        job = job_of(folder, arguments.questions)
        questions = [json.loads(line)["question"] for line in job["datasets"][0]["path"].read_text().splitlines()]
        if "serve" in arguments.parts:
            serve_speed(folder, job, questions)
        if "threads" in arguments.parts:
            thread_cost()
        if "agents" in arguments.parts:
            agents(folder, arguments.questions)
        if "lock_step" in arguments.parts:
            with slow_server() as server:
                start = time.perf_counter()
                asyncio.run(lock_step(server.url, questions))
                report("Lock-step", server, time.perf_counter() - start, is_iterative=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--plain"]:
        plain_server(Path(sys.argv[2]))
    else:
        main()
