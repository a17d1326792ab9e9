"""Images in a folder for each class."""

from trainkit.data.images.encoder import ImageEncoder
from trainkit.data.images.source import digits, load

__all__ = ["ImageEncoder", "digits", "load"]
