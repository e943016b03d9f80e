"""What every scoring entry is given.

Each has the signature `(job, scratch, start, stop)`, scores the rows from start up to stop, touches no
other row, and returns 0. Scratch is aligned to 64 bytes, belongs to one thread and need not be cleared.
"""

from tidegate.kernel.language.pointers import Struct, Words


class ScoreJob(Struct):
    model: Words  # the model's tables
    inputs: Words  # the address of each input's float64 column; missing is any NaN
    outputs: Words  # the address of each output's float64 column
