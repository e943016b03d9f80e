"""Compiled code: a pure state machine with no I/O, clock or randomness."""
