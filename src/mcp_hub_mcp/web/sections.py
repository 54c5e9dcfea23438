"""The sections of the site: the subpackages of `web`."""

from pathlib import Path
from pkgutil import iter_modules

ROOT = Path(__file__).parent
SECTIONS = tuple(module.name for module in iter_modules([str(ROOT)]) if module.ispkg)
