"""Does to a new game what the tutorial's code blocks say.

Usage: follow_tutorial.py PAGE GAME_FOLDER SECTION, where SECTION is the title of one section.
"""

import re
import sys
from pathlib import Path


def append(game: Path, block: str) -> None:
    """Adds a Rust block to the end of the file that its first line names."""
    name, code = block.split("\n", 1)
    path = game / name.removeprefix("// ")
    path.write_text(path.read_text() + "\n" + code if path.exists() else code)


def patch(game: Path, block: str) -> None:
    """Applies a diff without line numbers. Each hunk must fit in exactly one place."""
    for part in re.split(r"^--- ", block, flags=re.MULTILINE)[1:]:
        name, hunks = part.split("\n", 1)
        text = "\n" + (game / name).read_text()
        for hunk in re.split(r"^@@\n", hunks, flags=re.MULTILINE):
            lines = hunk.splitlines(keepends=True)
            old = "\n" + "".join(line[1:] for line in lines if line[0] != "+")
            new = "\n" + "".join(line[1:] for line in lines if line[0] != "-")
            if text.count(old) != 1:
                sys.exit(f"{name} has these lines {text.count(old)} times:{old}")
            text = text.replace(old, new)
        (game / name).write_text(text[1:])


def main() -> None:
    page, game, title = sys.argv[1:]
    section = Path(page).read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", section):
        if language != "sh":
            {"rust": append, "diff": patch}[language](Path(game), block)


if __name__ == "__main__":
    main()
