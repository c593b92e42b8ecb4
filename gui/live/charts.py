"""The charts' shared look, and a picture that scrolls."""

import math

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QRectF
from PyQt5.QtWidgets import QGraphicsItem

from .. import theme, wording

SPAN_SECONDS = 15.0
TIME_LABEL = "Time (s)"


def canvas() -> pg.GraphicsLayoutWidget:
    made = pg.GraphicsLayoutWidget()
    made.setBackground(theme.PANEL)
    made.ci.setContentsMargins(2, 8, 16, 2)
    made.ci.setSpacing(4)
    made.setMinimumSize(200, 90)
    return made


def chart(left: str = "", bottom: str = "", left_width: int = 52) -> pg.PlotItem:
    """Time is counted back from now, so that the axes stand still and are painted once."""
    plot = pg.PlotItem(enableMenu=False)
    plot.hideButtons()
    plot.setMouseEnabled(False, False)
    plot.disableAutoRange()
    plot.vb.setBackgroundColor(theme.WELL)
    plot.vb.setDefaultPadding(0)
    for side, text in (("left", left), ("bottom", bottom)):
        axis = plot.getAxis(side)
        axis.setPen(theme.LINE)
        axis.setTextPen(theme.DIM)
        axis.setStyle(tickFont=theme.font(10), tickLength=3, maxTickLevel=1, maxTextLevel=1)
        axis.enableAutoSIPrefix(False)
        if text:
            axis.setLabel(text, **{"color": theme.DIM, "font-size": "11px"})
            axis.label.setCacheMode(QGraphicsItem.DeviceCoordinateCache)
        axis.setCacheMode(QGraphicsItem.DeviceCoordinateCache)
    plot.getAxis("left").setWidth(left_width)
    plot.getAxis("bottom").setHeight(32 if bottom else 18)
    return plot


def show_past(plot: pg.PlotItem) -> None:
    plot.setXRange(-SPAN_SECONDS, 0)
    marks = [(-ago, wording.number(-ago) if ago else "now") for ago in range(0, int(SPAN_SECONDS) + 1, 5)]
    axis = plot.getAxis("bottom")
    axis.setTicks([marks])
    axis.setStyle(hideOverlappingLabels=False)


def show_hertz(axis: pg.AxisItem, top: float, marks: int = 4) -> None:
    step = next(step for step in (500, 1000, 2000, 4000, 6000, 8000, 12000, 24000, 48000) if step * marks >= top)
    axis.setTicks([[(hertz, f"{hertz / 1000:g}k" if hertz else "0") for hertz in range(0, int(top) + 1, step)]])
    axis.setStyle(hideOverlappingLabels=False)


class Scroll:
    """The last SPAN_SECONDS of columns, on an even grid of time. What was never written is zero."""

    def __init__(self, step: float, shape: tuple[int, ...]) -> None:
        self.step = step
        self.columns = np.zeros((math.ceil((SPAN_SECONDS + 1) / step), *shape), np.uint8)
        self.end = 0.0

    def add(self, columns: np.ndarray, end: float) -> None:
        """`columns` is (time, *shape), and its last ends at `end` seconds."""
        shift = round((end - self.end) / self.step)
        if 0 <= shift < len(self.columns):
            self.columns = np.roll(self.columns, -shift, axis=0)
            self.columns[len(self.columns) - shift :] = 0
            self.end += shift * self.step
        else:
            self.columns[:] = 0
            self.end = end
        columns = columns[-len(self.columns) :]
        self.columns[len(self.columns) - len(columns) :] = columns


class Picture(pg.ImageItem):
    """Between snapshots it is only moved, which costs far less than making it anew."""

    def __init__(self, plot: pg.PlotItem) -> None:
        super().__init__(axisOrder="col-major")
        plot.addItem(self)

    def show_scroll(self, scroll: Scroll, image: np.ndarray, low: float, high: float) -> None:
        """`image` is (time, height) or (time, height, 3), made from the scroll's columns."""
        seconds = len(image) * scroll.step
        self.setImage(image, autoLevels=False)
        self.setRect(QRectF(scroll.end - seconds, low, seconds, high - low))
