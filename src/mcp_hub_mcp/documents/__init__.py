"""A folder of documents, kept searchable.

`folder` lists the files, `exclusions` says which stay out, `reader` has each one parsed in a process of its
own (`worker`, `formats`, `chunking`), `cache` keeps the outcome between runs, and `library` holds it all in the
search engine.
"""

from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
