"""The JSON report, which is whole on disk after every change."""

from __future__ import annotations

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from bundle_folder import Json


def statuses(node: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Json]]:
    if isinstance(node.get("status"), str):
        yield path, node
    for key, child in node.items():
        if isinstance(child, dict):
            yield from statuses(child, (*path, key))


class Report:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data: Json = {}
        self.lock = threading.Lock()

    def add(self, path: tuple[str, ...], fields: Json) -> None:
        with self.lock:
            node = self.data
            for key in path:
                node = node.setdefault(key, {})
            node.update(fields)
            aside = self.path.with_suffix(".part")
            aside.write_text(json.dumps(self.data))
            aside.replace(self.path)

    def at(self, *path: str) -> Callable[[Json], None]:
        return lambda fields: self.add(path, fields)

    def get(self, *path: str) -> Json:
        node = self.data
        for key in path:
            node = node.get(key, {})
        return node

    def is_ok(self, *path: str) -> bool:
        return self.get(*path).get("status") == "ok"

    def finish(self, seconds: float, is_complete: bool) -> None:
        counts = Counter(node["status"] for _, node in statuses(self.data))
        self.add((), {"finished": is_complete, "seconds": round(seconds, 1), "steps": dict(counts)})
        self.path.write_text(json.dumps(self.data, indent=1) + "\n")

    def faults(self) -> list[tuple[tuple[str, ...], Json]]:
        return [each for each in statuses(self.data) if each[1]["status"] == "failed"]

    def table(self) -> str:
        def ms(node: Json) -> str:
            return f"{node['median_ms']:.4f}" if "median_ms" in node else ""

        def worst(*nodes: Json) -> str:
            found = [node.get("status", "not run") for node in nodes]
            return "FAILED" if "failed" in found else min(found, key=lambda each: each == "ok")

        lines = [
            "| pipeline | results | compute-sanitizer | time (ms) | copy (ms) | opencl (ms) "
            "| best peer (ms) |",
            "|---|---|---|---|---|---|---|",
        ]
        for name, own in self.data.get("pipelines", {}).items():
            cuda = own.get("cuda", {})
            timed = cuda.get("timed", {})
            peers = [
                (peer["median_ms"], label)
                for label, peer in own.get("peers", {}).items()
                if isinstance(peer, dict) and "median_ms" in peer
            ]
            cells = [
                name,
                worst(cuda.get("build", {}), cuda.get("small", {}), timed),
                worst(*own.get("sanitizer", {"": {}}).values()),
                ms(timed.get("call", {})),
                ms(timed.get("copy", {})),
                ms(own.get("opencl", {}).get("timed", {}).get("call", {})),
                "{:.4f}, {}".format(*min(peers)) if peers else "",
            ]
            lines.append("| " + " | ".join(cells) + " |")
        return "\n".join(lines)
