"""Each training library's models, read into a definition."""
