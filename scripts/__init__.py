"""The command line, experiment runs, reports and benchmarks."""
