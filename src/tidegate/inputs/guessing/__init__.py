"""What a file's columns are, guessed for a first policy."""
