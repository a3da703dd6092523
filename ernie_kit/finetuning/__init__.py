"""Fine-tuning: the tasks, their files, and the run that trains a model on one of them."""
