"""Tables of answers as a reviewer handles them."""

import csv
import re
from pathlib import Path


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, **options):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)
    return path


def as_excel_saves(cell):
    if re.fullmatch(r"\d+(\.\d+)?([eE]\d+)?", cell):
        number = float(cell)
        return f"{number:.5E}" if number >= 1e11 or "e" in cell.lower() else f"{number:.11g}"
    if found := re.fullmatch(r"([1-3])-(\d)", cell):
        return f"0{found[2]}-{['Jan', 'Feb', 'Mar'][int(found[1]) - 1]}"
    return cell


def saved_by_excel(path, rows):
    return write_rows(path, [{key: as_excel_saves(cell) for key, cell in row.items()} for row in rows], delimiter=";")
