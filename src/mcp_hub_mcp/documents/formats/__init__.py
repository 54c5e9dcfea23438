"""A module for each kind of file.

Its `sections(data)` yields clean text, and a message of the topic `unread` for whatever the text leaves out. If
nothing can be read, it raises `UnreadableError`.
"""

# The module for each suffix. It is given by name, so that only the worker imports a parser, and only on need.
FORMATS = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "markdown",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".html": "html",
    ".htm": "html",
    ".docx": "docx",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".pptx": "pptx",
    ".pdf": "pdf",
}
DEFAULT_FORMAT = "plain"

# Documents that someone would expect to be found, and what to save each as.
UNSUPPORTED = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages", ".hwp", ".hwpx"), "DOCX or PDF"),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "XLSX or CSV"),
    **dict.fromkeys((".ppt", ".odp"), "PPTX or PDF"),
    # Some of these are text, but of drawing commands.
    **dict.fromkeys((".epub", ".svg", ".eps", ".ps"), "PDF"),
}
