"""Rows and columns, each in one call."""

from collections.abc import Sequence

from PyQt5.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

STRETCH = None
type Part = QWidget | QLayout | tuple[QWidget | QLayout | None, int] | None
Margins = tuple[int, int, int, int]  # left, top, right, bottom


def row(*parts: Part, margins: Margins = (0, 0, 0, 0), spacing: int = -1) -> QBoxLayout:
    """A part is a widget or a layout, alone or with its stretch; or STRETCH. A spacing of -1 is the style's."""
    return _filled(QHBoxLayout(), parts, margins, spacing)


def column(*parts: Part, margins: Margins = (0, 0, 0, 0), spacing: int = -1) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margins, spacing)


def scrolling(layout: QLayout) -> QScrollArea:
    content, area = QWidget(), QScrollArea()
    content.setLayout(layout)
    area.setWidgetResizable(True)
    area.setWidget(content)
    return area


def _filled(layout: QBoxLayout, parts: Sequence[Part], margins: Margins, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is STRETCH:
            layout.addStretch(stretch)
        else:
            (layout.addLayout if isinstance(item, QLayout) else layout.addWidget)(item, stretch)
    return layout
