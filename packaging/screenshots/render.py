"""Draws tmux's coloured capture as a PNG, one cell at a time, as a terminal does."""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

FONTS = Path("/usr/share/fonts/truetype/dejavu")
FONT_SIZE, WIDTH, HEIGHT, BASELINE, MARGIN = 20, 12, 24, 19, 14
PAPER, INK = (22, 25, 31), (214, 218, 225)
PALETTE = [PAPER, (240, 105, 105), (130, 200, 120), (225, 190, 110)]
PALETTE += [(30, 80, 170), (205, 135, 225), (95, 195, 210), INK]
EIGHTHS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Look:
    ink: Colour = INK
    paper: Colour = PAPER
    bold: bool = False
    dim: bool = False
    underline: bool = False
    reverse: bool = False

    def after(self, code: int) -> "Look":
        """A code that is not known raises, so that no picture differs quietly from the screen."""
        if 30 <= code <= 37:
            return replace(self, ink=PALETTE[code - 30])
        if 40 <= code <= 47:
            return replace(self, paper=PALETTE[code - 40])
        changes = {
            0: vars(Look()),
            1: {"bold": True},
            2: {"dim": True},
            4: {"underline": True},
            7: {"reverse": True},
            39: {"ink": INK},
            49: {"paper": PAPER},
        }
        return replace(self, **changes[code])

    def colours(self) -> tuple[Colour, Colour]:
        faint = tuple((3 * ink + 2 * paper) // 5 for ink, paper in zip(self.ink, self.paper))
        ink = faint if self.dim else self.ink
        return (self.paper, ink) if self.reverse else (ink, self.paper)


def cells(capture: str) -> Iterator[tuple[int, int, str, Look]]:
    look, column, row = Look(), 0, 0
    for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", capture, re.DOTALL):
        if character == "\n":
            column, row = 0, row + 1
        elif character:
            yield column, row, character, look
            column += 1
        else:
            look = functools.reduce(Look.after, (int(code or 0) for code in codes.split(";")), look)


@functools.cache
def font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(FONTS / f"DejaVuSansMono{'-Bold' * bold}.ttf"), FONT_SIZE)


def draw_cell(character: str, look: Look) -> Image.Image:
    ink, paper = look.colours()
    cell = Image.new("RGB", (WIDTH, HEIGHT), paper)
    pen = ImageDraw.Draw(cell)
    # A font's blocks stop short of the cell's edges.
    if character in EIGHTHS:
        top = HEIGHT - HEIGHT * (EIGHTHS.index(character) + 1) // len(EIGHTHS)
        pen.rectangle((0, top, WIDTH, HEIGHT), ink)
    else:
        pen.text((0, BASELINE), character, ink, font(look.bold), anchor="ls")
    if look.underline:
        pen.line((0, HEIGHT - 2, WIDTH, HEIGHT - 2), ink)
    return cell


def render(capture: str, size: tuple[int, int], path: Path) -> None:
    picture = Image.new("RGB", (size[0] * WIDTH + 2 * MARGIN, size[1] * HEIGHT + 2 * MARGIN), PAPER)
    for column, row, character, look in cells(capture):
        picture.paste(draw_cell(character, look), (MARGIN + column * WIDTH, MARGIN + row * HEIGHT))
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(path, optimize=True)
