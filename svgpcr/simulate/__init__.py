"""Generated slides and simulated crowds, for the demo, tests and benchmarks."""
