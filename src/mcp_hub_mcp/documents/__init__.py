"""A folder of documents, kept searchable.

`library` is the way in, and follows the folder's changes. `folder` lists the files, and `exclusions` says which
stay out. `reader` has each one parsed by a `worker` process, which uses `formats`, `masking` and `chunking`. `cache`
keeps the outcome between runs, and `search` finds passages.
"""

from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
