"""The command line: each command parses its options, calls the public Python API and prints the result."""
