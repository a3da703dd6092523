"""Using a model on raw text, and fine-tuning it."""
