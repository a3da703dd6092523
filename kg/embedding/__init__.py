"""Entity vectors: training them, ranking with them, and their files."""
