"""A dialogue of labelled fields, which stays open and says why if what is typed cannot be used."""

from collections.abc import Callable

from PyQt5.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QWidget

from rtbss.errors import RtbssError

from . import theme, wording
from .layouts import column

FIELD_PIXELS = 150


class Form(QDialog):
    def __init__(self, parent: QWidget, title: str, apply: Callable[[], None]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._apply, self._grid = apply, QGridLayout()
        self._grid.setHorizontalSpacing(12)
        self._grid.setColumnStretch(2, 1)
        self.complaint = theme.label(wrap=True)
        self.complaint.setStyleSheet(f"color: {theme.BAD}")
        self.complaint.setMinimumHeight(32)
        self.buttons = QDialogButtonBox()
        self.buttons.addButton("Cancel", QDialogButtonBox.RejectRole)
        self.buttons.addButton("Apply", QDialogButtonBox.AcceptRole).setProperty("primary", True)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.setLayout(column(self._grid, self.complaint, self.buttons, margins=(20, 16, 20, 16)))
        self.finished.connect(self.deleteLater)

    def add(self, label: str, field: QWidget, help: str) -> None:
        field.setAccessibleName(label)
        field.setFixedSize(FIELD_PIXELS, 24)
        at = self._grid.rowCount()
        for place, widget in enumerate((theme.label(label), field, theme.label(help, dim=True))):
            self._grid.addWidget(widget, at, place)

    def accept(self) -> None:
        try:
            self._apply()
        except RtbssError as error:
            self.complaint.setText(wording.sentence(str(error)))
        else:
            super().accept()
