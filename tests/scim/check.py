"""Runs scim2-tester against a server, and prints each result as a line of JSON.

Usage: check.py URL, with the token in ANNALS_TOKEN.
"""

import json
import os
import sys

import httpx2
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import check_server


def main(url: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['ANNALS_TOKEN']}"}
    with httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as http:
        for result in check_server(SyncSCIMClient(http)):
            print(json.dumps({"status": result.status.name, "title": result.title, "reason": result.reason}))


main(*sys.argv[1:])
