"""Drives a server with the official MCP client, and prints what came back as JSON.

Usage: client.py MODE CALLS (URL | COMMAND...), with the token in ANNALS_TOKEN.
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode: str, calls: str, target: str, *arguments: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['ANNALS_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http:
        if target.startswith("http://"):
            client = Client(streamable_http_client(target, http_client=http), mode=mode)
        else:
            client = Client(StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ)), mode=mode)
        async with client:
            tools = [tool.name for tool in (await client.list_tools()).tools]
            results = [await client.call_tool(name, given) for name, given in json.loads(calls)]
            said = [result.model_dump(mode="json", by_alias=True) for result in results]
            print(json.dumps({"version": client.protocol_version, "tools": tools, "results": said}))


asyncio.run(main(*sys.argv[1:]))
