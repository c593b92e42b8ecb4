"""Colours, the style sheet and the icons."""

from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QFont, QFontMetrics, QIcon, QPainter, QPalette, QPixmap, QPolygonF
from PyQt5.QtWidgets import QApplication, QLabel

from rtbss.results import SourceState

WINDOW, PANEL, HEADER, WELL, RAISED, LINE = "#101318", "#191d24", "#20252e", "#0b0d11", "#272d37", "#38404d"
TEXT, DIM, FAINT = "#e6e9ee", "#9aa4b2", "#626c7a"
ACCENT, GOOD, WARNING, BAD = "#3574d4", "#4cc38a", "#f2b84b", "#f2635f"
# Okabe and Ito's set, which holds for all three kinds of colour blindness, brightened for a dark ground.
# A number always goes with the colour.
_SLOT_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#4a6fe3", "#f2f2f2")

_STYLE = f"""
QMainWindow, QDialog {{ background: {WINDOW}; }}
QMainWindow::separator {{ background: {WINDOW}; width: 5px; height: 5px; }}
QMainWindow::separator:hover {{ background: {ACCENT}; }}
QMenuBar, QStatusBar {{ background: {WINDOW}; }}
QMenuBar::item:selected {{ background: {RAISED}; }}
QStatusBar::item {{ border: none; }}
TitleBar {{ background: {HEADER}; }}
QToolButton#close {{ background: none; border: none; padding: 0; color: {DIM}; }}
QToolButton#close:hover {{ background: {LINE}; color: {TEXT}; }}
QToolButton, QPushButton, QComboBox {{
    background: {RAISED}; border: 1px solid {LINE}; border-radius: 4px; padding: 4px 8px; }}
QToolButton:hover, QPushButton:hover, QComboBox:hover {{ border-color: {DIM}; }}
QToolButton:checked, *[primary="true"] {{ background: {ACCENT}; border-color: {ACCENT}; color: white; }}
QToolButton:disabled, QPushButton:disabled, QComboBox:disabled {{
    color: {FAINT}; background: {PANEL}; border-color: {RAISED}; }}
QToolButton#record:checked {{ background: #7a2321; border-color: {BAD}; }}
QToolButton[small="true"], QPushButton[small="true"], QComboBox[small="true"] {{ padding: 2px 6px; }}
QComboBox {{ combobox-popup: 0; }}
QComboBox::drop-down {{ border: none; width: 16px; }}
QComboBox QAbstractItemView {{ background: {RAISED}; border: 1px solid {LINE}; selection-background-color: {ACCENT}; }}
QToolButton#focus:checked, QToolButton#focus-microphone:checked {{
    background: {GOOD}; border-color: {GOOD}; color: {WELL}; }}
QToolButton#focus, QToolButton#solo, QToolButton#mute, QToolButton#more {{ padding: 0; }}
QToolButton#mute:checked {{ background: {WARNING}; border-color: {WARNING}; color: {WELL}; }}
QLabel[dim="true"] {{ color: {DIM}; }}
QSlider::groove:horizontal {{ height: 4px; background: {LINE}; border-radius: 2px; }}
QSlider::handle:horizontal {{ width: 12px; margin: -4px 0; border-radius: 6px; background: {TEXT}; }}
QSlider#position::sub-page:horizontal {{ background: {ACCENT}; border-radius: 2px; }}
QSlider::handle:horizontal:disabled {{ background: {FAINT}; }}
QProgressBar {{ background: {WELL}; border: 1px solid {LINE}; border-radius: 4px; text-align: center; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 3px; }}
QScrollArea, QPlainTextEdit {{ border: none; }}
QLineEdit {{ background: {WELL}; border: 1px solid {LINE}; border-radius: 4px; padding: 1px 4px; }}
QLineEdit:focus {{ border-color: {ACCENT}; }}
QCheckBox::indicator:unchecked {{ background: {WELL}; border: 1px solid {FAINT}; border-radius: 2px; }}
QScrollBar:vertical {{ background: {PANEL}; border: none; width: 10px; }}
QScrollBar::handle:vertical {{ background: {LINE}; border-radius: 3px; margin: 2px; min-height: 24px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ border: none; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QSplitter::handle {{ background: {WINDOW}; }}
QTabBar::tab {{ background: {WINDOW}; color: {DIM}; padding: 6px 12px; border-top: 2px solid {WINDOW}; }}
QTabBar::tab:selected {{ background: {PANEL}; color: {TEXT}; border-color: {ACCENT}; }}
QToolTip {{ background: {RAISED}; color: {TEXT}; border: 1px solid {LINE}; padding: 3px; }}
"""


def apply(app: QApplication) -> None:
    app.setStyle("Fusion")
    palette = QPalette(QColor(RAISED), QColor(PANEL))
    for role in (QPalette.WindowText, QPalette.Text, QPalette.ButtonText, QPalette.HighlightedText):
        palette.setColor(role, QColor(TEXT))
        palette.setColor(QPalette.Disabled, role, QColor(FAINT))
    palette.setColor(QPalette.Base, QColor(PANEL))
    palette.setColor(QPalette.PlaceholderText, QColor(DIM))
    palette.setColor(QPalette.Highlight, QColor(ACCENT))
    app.setPalette(palette)
    app.setFont(font(12))
    app.setStyleSheet(_STYLE)


def font(pixels: int, bold: bool = False) -> QFont:
    made = QApplication.font()
    made.setPixelSize(pixels)
    made.setBold(bold)
    return made


def elided(text: str, pixels: int, width: int, bold: bool = False) -> str:
    """As much of the text as fits a width, in a font of this height."""
    return QFontMetrics(font(pixels, bold)).elidedText(text, Qt.ElideRight, width)


def slot_colour(slot: int) -> QColor:
    """Slots count from 1."""
    rounds, index = divmod(slot - 1, len(_SLOT_COLOURS))
    return blend(QColor(_SLOT_COLOURS[index]), QColor(DIM), 0.5 if rounds else 0)


def blend(one: QColor, other: QColor, share: float) -> QColor:
    return QColor(*(round(a + share * (b - a)) for a, b in zip(one.getRgb(), other.getRgb(), strict=True)))


def label(text: str = "", *, dim: bool = False, wrap: bool = False) -> QLabel:
    """A label that never reads its text as HTML, as Qt's do by default."""
    made = QLabel()
    made.setTextFormat(Qt.PlainText)
    made.setProperty("dim", dim)
    made.setWordWrap(wrap)
    made.setText(text)
    return made


def draw_badge(painter: QPainter, centre: QPointF, radius: float, source: SourceState) -> None:
    """A source's id on its slot's colour: round for speech and square for a sound, and hollow while it is silent."""
    colour = slot_colour(source.slot)
    painter.setRenderHint(QPainter.Antialiasing)
    painter.setPen(colour)
    painter.setBrush(colour if source.active else QColor(WELL))
    corner = radius if source.kind == "speech" else 2
    painter.drawRoundedRect(QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius), corner, corner)
    painter.setPen(QColor(WELL) if source.active else colour)
    painter.setFont(font(round((1.15 if source.id < 100 else 0.8) * radius), bold=True))
    painter.drawText(QRectF(centre.x() - 20, centre.y() - 20, 40, 40), Qt.AlignCenter, str(source.id))


def icon(shape: str) -> QIcon:
    """Drawn here, since desktops differ in which icons they have."""
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setPen(Qt.NoPen)
        painter.setBrush(QColor(BAD if shape == "record" else TEXT))
        if shape == "play":
            painter.drawPolygon(QPolygonF([QPointF(12, 6), QPointF(56, 32), QPointF(12, 58)]))
        elif shape == "record":
            painter.drawEllipse(8, 8, 48, 48)
        elif shape == "stop":
            painter.drawRect(10, 10, 44, 44)
        elif shape == "pause":
            painter.drawRects([QRectF(12, 8, 14, 48), QRectF(38, 8, 14, 48)])
        else:
            for index, height in enumerate((30, 60, 42, 20)):
                painter.setBrush(slot_colour(index + 1))
                painter.drawRoundedRect(QRectF(2 + 16 * index, 32 - height / 2, 12, height), 6, 6)
    return QIcon(pixmap)
