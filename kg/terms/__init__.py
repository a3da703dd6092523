"""Term normalisation: from a term as someone wrote it to the entity that it names."""
