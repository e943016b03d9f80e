"""Lays a definition out as the tables that a scoring kernel reads."""
