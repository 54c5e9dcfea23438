"""A folder per toolset. A file per tool holds its arguments, its result, its text and its handler."""
