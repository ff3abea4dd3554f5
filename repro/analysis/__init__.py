"""Curves, statistics and verdicts, from stored files alone."""
