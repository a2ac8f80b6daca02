"""Gives `myriad config check` what a kubelet would give each pod: its volumes and its environment.

Usage: pods.py BINARY FOLDER, where FOLDER has keys/, pods.json and configmaps.json.
"""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

NODE = "10.77.0.9"
PUBLIC = "203.0.113.9"


def mount(volume: dict[str, Any], place: Path, work: Path, root: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if "hostPath" in volume:
        place.write_text(PUBLIC)
    elif "configMap" in volume:
        place.mkdir()
        maps = json.loads((work / "configmaps.json").read_text())["items"]
        named = {each["metadata"]["name"]: each for each in maps}
        for name, text in named[volume["configMap"]["name"]]["data"].items():
            (place / name).write_text(reroot(text, root))
    elif (secret := volume["secret"]["secretName"]) == "database":
        place.mkdir()
        (place / "url").write_text("postgres://myriad@127.0.0.1/myriad")
    else:
        shutil.copytree(work / "keys" / secret.removeprefix("myriad-keys-"), place)


def reroot(text: str, root: Path) -> str:
    return text.replace("/etc/myriad", f"{root}/etc/myriad")


def environment(pod: dict[str, Any]) -> dict[str, str]:
    labels = pod["metadata"]["labels"].items()
    fields = {f"metadata.labels['{key}']": value for key, value in labels}
    fields["status.hostIP"] = NODE
    values: dict[str, str] = {}
    for variable in pod["spec"]["containers"][0]["env"]:
        value = variable.get("value")
        value = value or fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
        for name, earlier in values.items():
            value = value.replace(f"$({name})", earlier)
        values[variable["name"]] = value
    return values


def check(pod: dict[str, Any], binary: Path, work: Path) -> None:
    name, container = pod["metadata"]["name"], pod["spec"]["containers"][0]
    root = work / name
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    for each in container["volumeMounts"]:
        mount(volumes[each["name"]], root / each["mountPath"][1:], work, root)
    (root / "myriad").symlink_to(binary)

    role, _, config = container["args"][:3]
    command = [*container.get("command", ["myriad"]), "config", "check", config]
    output = subprocess.check_output(
        [reroot(word, root) for word in command],
        env=environment(pod) | {"PATH": f"{root}:/usr/bin:/bin"},
        text=True,
    )
    if role == "load-agent":
        # This host lacks the node's address, so the agent gets as far as that and no further.
        words = [word.replace("$(NODE_ADDRESS)", NODE) for word in container["args"]]
        command = [str(binary), *(reroot(word, root) for word in words)]
        ran = subprocess.run(
            command, check=False, capture_output=True, text=True, timeout=30
        )
        assert f"cannot listen on {NODE}:7750" in ran.stderr, ran.stderr
        return
    [entry] = tomllib.loads(output)[role.replace("-", "_")]
    assert name == f"game-{role}-{entry['id']}", (name, entry)
    for port in container["ports"]:
        is_public = role == "player-server" and port["name"] != "admin"
        expected = f"{PUBLIC if is_public else NODE}:{port['hostPort']}"
        assert entry[port["name"]] == expected, (name, entry)
    added = container["securityContext"]["capabilities"].get("add", [])
    assert ("BPF" in added) == (entry.get("io") == "xdp"), (name, added)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    for item in json.loads((folder / "pods.json").read_text())["items"]:
        check(item, Path(sys.argv[1]), folder)
