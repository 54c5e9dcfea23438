"""What tools, pages and commands share."""
