"""The one loop, the batches that feed it, and the run folder that it writes."""
