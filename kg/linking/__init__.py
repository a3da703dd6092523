"""Entity linking, offline, on the user's own names and graph."""
