"""Expressions, look-ups and rules, evaluated a column at a time."""
