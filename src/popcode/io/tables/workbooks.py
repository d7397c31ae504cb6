"""The cells of a spreadsheet, as its user sees them."""

from pathlib import Path
from typing import Any

from ...core.checks import listed, near_names, require

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_rows(path: Path, wanted: str | None) -> tuple[list[list[Any]], list[str]]:
    """The cells of a workbook's sheet, with a label that is merged over several rows in each, and a note."""
    calamine = require("python_calamine", "excel")
    has_merges = path.suffix.lower() != ".ods"  # calamine can't read those of OpenDocument
    with calamine.CalamineWorkbook.from_path(path) as workbook:
        titles = workbook.sheet_names
        if wanted is not None and wanted not in titles:
            raise ValueError(f"it has no sheet {wanted!r}. {near_names(wanted, titles)}")
        visible = [
            each.name
            for each in workbook.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible
            and each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        for title in [wanted] if wanted else visible or titles:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=has_merges)
            rows = sheet.to_python(skip_empty_area=False)
            if any(isinstance(cell, int | float) for row in rows for cell in row):
                break
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    first_row, first_column = sheet.start or (0, 0)
    rows = [
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row[first_column:]]
        for row in rows[first_row:]
    ]
    others = [each for each in titles if each != title]
    return rows, [f"Read the sheet {title!r}, and not {listed(others)} (--sheet)."] if others else []
