#!/usr/bin/python3
# WANT_JSON
"""Writes several text files in one task: all that differ, or none if one is not valid.

`copy` takes two round trips for each file, and would leave a new certificate beside an old key.

Each of `files` has a `path` and a `content`, and may have a `group`, which alone may then read it,
and a command to `validate` it, in which %s is its path. Relative paths start at `folder`.
`placed` lists the paths that changed.
"""

import grp
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any


class File:
    def __init__(self, folder: str, given: dict[str, str]) -> None:
        self.path = Path(folder, given["path"])
        self.draft = self.path.with_name(f".{self.path.name}.new")
        self.content = given["content"].encode()
        self.validate = given.get("validate")
        self.group = given.get("group", "root")
        is_script = self.content.startswith(b"#!")
        self.mode = 0o640 if "group" in given else 0o755 if is_script else 0o644

    def is_current(self) -> bool:
        return (
            self.path.exists()
            and self.path.read_bytes() == self.content
            and self.path.stat().st_mode & 0o7777 == self.mode
            and (self.path.owner(), self.path.group()) == ("root", self.group)
        )

    def write_draft(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.draft.unlink(missing_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(self.draft, flags, 0o600), "wb") as draft:
            os.fchown(draft.fileno(), 0, grp.getgrnam(self.group).gr_gid)
            os.fchmod(draft.fileno(), self.mode)
            draft.write(self.content)
            draft.flush()
            os.fsync(draft.fileno())
        if self.validate:
            command = [
                word.replace("%s", str(self.draft)) for word in self.validate.split()
            ]
            subprocess.run(command, check=True, capture_output=True, text=True)


def place(arguments: dict[str, Any]) -> dict[str, Any]:
    files = [File(arguments.get("folder", "/"), each) for each in arguments["files"]]
    stale = [file for file in files if not file.is_current()]
    try:
        if not arguments.get("_ansible_check_mode"):
            for file in stale:
                file.write_draft()
            for file in stale:
                file.draft.replace(file.path)
    except subprocess.CalledProcessError as error:
        return {"failed": True, "msg": f"{error} {error.stdout} {error.stderr}"}
    finally:
        for file in stale:
            file.draft.unlink(missing_ok=True)
    return {"changed": bool(stale), "placed": [str(file.path) for file in stale]}


if __name__ == "__main__":
    os.umask(0o022)
    print(json.dumps(place(json.loads(Path(sys.argv[1]).read_text()))))
