"""Fitted models and their files, turned into tables for the kernel."""
