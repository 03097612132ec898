"""Ultra beside its peers. tests/bench/run installs them, and starts this package."""
