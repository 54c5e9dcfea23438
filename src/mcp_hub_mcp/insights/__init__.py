"""What the operator can learn from the catalog and its use: what is missing, and which listings need mending."""
