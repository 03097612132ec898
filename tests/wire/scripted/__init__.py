"""A hosted provider on loopback, with its limits, prompt cache, batches and prices. It needs only the standard library.

`Provider` in provider.py is the way in. The wire tests and the benchmark share it.
"""
