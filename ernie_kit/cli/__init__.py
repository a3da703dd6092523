"""The command line: parse, call the public Python API, print."""
