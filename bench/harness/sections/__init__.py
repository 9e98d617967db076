"""The parts of the benchmark. Each is a function of the settings and a report's section."""
