"""What became of a row. A refusal carries, above its low byte, the field or expression that caused it."""

FRESH = 0
REPEAT = 1

NOT_OF_TYPE = 2
EXTRA_DIGITS = 3
OUT_OF_RANGE = 4
FLOAT_TOO_COARSE = 5
TOO_LONG = 6
NO_VALUE = 7
SKIPPED_HOUR = 8
REPEATED_HOUR = 9
OVERFLOW = 10
CONFLICT = 11
NEW_KEY = 12
MEMORY_FULL = 13
UNREADABLE = 14  # the file reader found the fault, and has its words
UNUSUAL = 15  # a single event that Python must tidy first
UNKNOWN_ID = 16
AMBIGUOUS_ID = 17
LIMIT_CROSSED = 18  # by earlier rows of the same frame

MEMORY_REFUSALS = (NEW_KEY, MEMORY_FULL, LIMIT_CROSSED)

CULPRIT_SHIFT = 8
