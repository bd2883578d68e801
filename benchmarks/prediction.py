"""`hbow predict` from a cold process, and its memory with ten times the files.

python -m benchmarks.prediction MODEL FOLDER
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.watch import watch
from tests.harness import BIN

REPEATS = 9


def seconds(*arguments: object) -> str:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        subprocess.run([BIN / "hbow", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return f"median {statistics.median(times):.2f} s, from {min(times):.2f} to {max(times):.2f}"


def main(model: str, folder: Path) -> None:
    pictures = sorted(folder.absolute().rglob("*.jpg"))[:1000]
    print("--help:", seconds("--help"))
    print("One image:", seconds("predict", model, pictures[0]))
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as links:
            for number, picture in enumerate(pictures * copies):
                Path(links, f"{number}.jpg").symlink_to(picture)
            cost = watch([BIN / "hbow", "predict", model, links, "--json"], quiet=True)
        print(f"{copies * len(pictures)} images: {cost.seconds:.1f} s, {cost.client / 1e6:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
