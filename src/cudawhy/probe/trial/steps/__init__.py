"""A first small step with each of the most used packages, whose import shows too little.

A step uses what has been in the package for years, with no optional extra, data or download.
Where a release lacks what it calls, the exception starts in the step itself, and proves nothing.
"""

from . import audio, gpu_libraries, language, public_names, science, training, vision
from .table import STEPS

__all__ = [
    "STEPS",
    "audio",
    "gpu_libraries",
    "language",
    "public_names",
    "science",
    "training",
    "vision",
]
