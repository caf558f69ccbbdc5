"""Form fields for settings that may be left to the program."""

from collections.abc import Mapping

from PySide6.QtWidgets import QFormLayout, QSpinBox, QWidget


class OptionalNumber(QSpinBox):
    """One step below its range it shows words, and means None."""

    def number(self) -> int | None:
        return None if self.value() == self.minimum() else self.value()


def optional_number(value: int | None, low: int, high: int, unset: str, step: int = 1) -> OptionalNumber:
    field = OptionalNumber(minimum=low - step, maximum=high, singleStep=step)
    field.setSpecialValueText(unset)
    field.setValue(field.minimum() if value is None else value)
    return field


def form(fields: Mapping[str, QWidget]) -> QFormLayout:
    """Each field gets its title as its accessible name."""
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in fields.items():
        field.setAccessibleName(field.accessibleName() or title)
        layout.addRow(title, field)
    return layout
