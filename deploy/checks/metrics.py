"""Fails unless the Prometheus on loopback has data for every panel and every alert's metrics.

Usage: metrics.py DASHBOARD.json
"""

import json
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

SELECTOR = re.compile(r"(?<![\w\"])(?:myriad_\w+|process_\w+|up\b)(?:\{[^}]*\})?")


def ask(path: str, **parameters: str) -> Any:
    url = f"http://127.0.0.1:9090/api/v1/{path}?{urlencode(parameters)}"
    with urlopen(url, timeout=10) as answer:
        return json.load(answer)["data"]


def faults(dashboard: Path) -> list[str]:
    panels = json.loads(dashboard.read_text())["panels"]
    drawn = [
        target["expr"].replace("$__rate_interval", "1m")
        for panel in panels
        for target in panel.get("targets", [])
    ]
    rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
    if not drawn or not rules:
        return ["there are no panels, or no rules are loaded"]
    # An alert's own query is empty while all is well, so only what it reads must have data.
    read = [name for rule in rules for name in SELECTOR.findall(rule["query"])]
    targets = ask("targets")["activeTargets"]
    return [
        *(f"no data: {q}" for q in drawn + read if not ask("query", query=q)["result"]),
        *(f"broken: {rule}" for rule in rules if rule["health"] != "ok"),
        *(f"not scraped: {each}" for each in targets if each["health"] != "up"),
    ]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
