"""usage: python -m fuzz.write_inputs FOLDER

Writes TARGET/seeds/, TARGET/findings/ and libFuzzer's dictionary TARGET/words for each target.
"""

import sys
from pathlib import Path

from fuzz.findings import FINDINGS
from fuzz.seeds import SEEDS, WORDS


def write_all(folder: Path, inputs: dict) -> None:
    folder.mkdir(parents=True)
    for name, content in inputs.items():
        (folder / str(name)).write_bytes(content.encode() if isinstance(content, str) else content)


def main(root: Path) -> None:
    for target, seeds in SEEDS.items():
        write_all(root / target / "seeds", dict(enumerate(seeds())))
        write_all(root / target / "findings", FINDINGS.get(target, {}))
        words = ["\n%%\n", *WORDS.get(target, "").split()]
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
        (root / target / "words").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
