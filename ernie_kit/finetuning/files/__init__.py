"""The formats of task files, and the rules by which their columns, labels and offsets are understood."""
