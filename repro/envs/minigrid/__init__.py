"""Compiled, batched MiniGrid."""
