"""Times lleaves, in its own environment: `python -m benchmarks.lleaves_side FOLDER`.

The folder holds model.txt and rows.npy. The scores and times are left beside them, in lleaves.npz.
"""

import sys
from functools import partial
from pathlib import Path

import lleaves
import numpy as np

from benchmarks.timing import best_seconds, seconds_per_call

# For very large forests, lleaves warns that inlining compiles slowly and the small code model crashes.
LARGE_MODEL_BYTES = 10_000_000


def main(folder: Path, single_rows: int) -> None:
    rows, path = np.load(folder / "rows.npy"), folder / "model.txt"
    for_one, for_many = lleaves.Model(str(path)), lleaves.Model(str(path))
    if path.stat().st_size > LARGE_MODEL_BYTES:
        for_one.compile(finline=False)
        for_many = for_one
    else:
        for_one.compile(fblocksize=for_one.num_trees(), fcodemodel="small")
        for_many.compile(fcodemodel="small")
    np.savez(
        folder / "lleaves.npz",
        scores=for_many.predict(rows, n_jobs=1),
        one=seconds_per_call(partial(for_one.predict, n_jobs=1), list(rows[:single_rows, None])),
        many=best_seconds(partial(for_many.predict, rows, n_jobs=1)) / len(rows),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
