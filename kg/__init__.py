"""Knowledge about entities: their names, and where a text mentions them. Knows nothing of language models."""
