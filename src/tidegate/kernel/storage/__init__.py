"""State as plain words addressed by offset, in structures that grow without a stall."""
