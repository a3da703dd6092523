"""From a user's files to the memory-mapped store that training reads."""
