"""The experiments of Wang et al. (IJCAI 2023). Run `python -m benchmarks.paper --help`."""
