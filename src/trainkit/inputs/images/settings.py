"""The `data.*` settings of images."""

from typing import Annotated

from pydantic import Field

from trainkit.common.fields import Location, Section, Text

# Settings that stored configs may lack, each with the value that those mean.
BEFORE_ADDED: dict[str, object] = {"processor": False, "redraw": False}


class ImageSettings(Section):
    image_size: Annotated[int, Field(ge=4, le=1024)] | None = None
    """Side that images are scaled to. By default small grey images keep their size."""
    augment: Annotated[int, Field(ge=0, le=100)] = 0
    """Altered views of each training image to add: turned, zoomed, shifted and relit."""
    redraw: bool = True
    """Draw those views anew in each epoch. With `false`, or a backbone, they are drawn once."""
    backbone: Location | None = None
    """A pretrained network that turns images into features: a Hugging Face name, or a folder."""
    processor: bool = True
    """Prepare images with the backbone's own processor. `false` takes only its size, crop, mean
    and spread, as 0.1.0 did."""
    revision: Text | None = None
    """The backbone's commit, tag or branch on the hub."""
    unfreeze: Annotated[int, Field(ge=0)] = 0
    """How many of the backbone's last blocks train with the head."""
