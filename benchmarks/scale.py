"""6,000 and 60,000 images: time, a worker's memory, and the streaming solver beside the Gram one.

    python -m benchmarks.scale SCENES15

The images are distinct crops and mirrors. All that come from one original stay on one side of
the split. It needs about 15 GB in the temporary folder.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.watch import watch
from tests.harness import BIN, results_in

MARGIN = 12


def write_crop(originals: list[Path], folder: Path, number: int) -> None:
    variant, index = divmod(number, len(originals))
    source, (shift, mirrored) = originals[index], divmod(variant, 2)
    image = Image.open(source)
    left, top = 3 * (shift % 4), 3 * (shift // 4)
    crop = image.crop((left, top, image.width - MARGIN + left, image.height - MARGIN + top))
    side = folder / ("train" if index % 2 else "test") / source.parent.name
    side.mkdir(parents=True, exist_ok=True)
    (ImageOps.mirror(crop) if mirrored else crop).save(side / f"{number}.jpg", quality=90)


def main(source: Path) -> None:
    originals = sorted({path.read_bytes(): path for path in sorted(source.glob("*/*"))}.values())
    costs = []
    for count in (6000, 60_000):
        with tempfile.TemporaryDirectory() as name:
            data, store, out = (Path(name, part) for part in ("data", "store", "out"))
            with ProcessPoolExecutor() as pool:
                list(pool.map(partial(write_crop, originals, data), range(count), chunksize=2000))
            command = [BIN / "hbow", "run", data, "--store", store, "--out", out]
            command += ["--preset", "sift-shallow"]
            costs.append(watch(command))
            results = results_in(out)
            size = sum(path.stat().st_size for path in store.rglob("*"))
            print(f"{results['images']['used']} images: {costs[-1]}; store {size / 1e9:.1f} GB")
            print({stage["name"]: stage["seconds"] for stage in results["stages"]}, flush=True)
            if count == 6000:
                watch([*command, "--set", "svm.gram_limit=0"], quiet=True)
                both = results["accuracy"]["mean"], results_in(out)["accuracy"]["mean"]
                print("Gram solver {:.2%}, streaming solver {:.2%}".format(*both), flush=True)
    small, large = costs
    print(f"Time × {large.seconds / small.seconds:.1f}")
    print(f"A worker's peak memory × {large.worker / small.worker:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
