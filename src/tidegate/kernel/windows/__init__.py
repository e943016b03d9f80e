"""Sliding windows, exact under ties, disorder and missing values."""
