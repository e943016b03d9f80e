"""Simulated card traffic, and a tour of the product on it."""
