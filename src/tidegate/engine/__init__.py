"""Runs a plan on the kernel: one event at a time, or a frame of them."""
