"""How values are held in words, and read from text."""
