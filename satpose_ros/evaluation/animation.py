"""Overlays as a GIF."""

from collections.abc import Iterable
from pathlib import Path

from PIL import Image

# Few greys, so that the sensor's noise does not fill the file. Then the overlay's own colours.
_COLOURS = [level for grey in range(0, 256, 15) for level in (grey,) * 3]
_COLOURS += [255, 70, 70, 70, 230, 70, 90, 140, 255, 255, 200, 40, 190, 155, 50, 120, 100, 30]


def write_animation(path: Path, overlays: Iterable[Image.Image]) -> None:
    palette = Image.new("P", (1, 1))
    palette.putpalette(_COLOURS)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in overlays)
    path.parent.mkdir(parents=True, exist_ok=True)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=100, loop=0)
