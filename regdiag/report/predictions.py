"""Predictions as CSV, in the conventions of the file that they were made for."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.report.text import FORMULA_START

NUMERIC = r"^\s*[-+]?[\s\d.,$€£%()]*([eE][-+]?\d+)?\s*$"


def predictions_csv(
    names: list[str], columns: list[pa.Array | np.ndarray], delimiter: str, decimal: str | None
) -> bytes:
    delimiter = "," if delimiter == " " else delimiter

    def cells(column: pa.Array | np.ndarray) -> pa.Array:
        array = pa.array(column, from_pandas=True) if isinstance(column, np.ndarray) else column
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        text = pc.fill_null(pc.cast(array, pa.large_string()), "")
        if pa.types.is_floating(array.type):
            text = pc.replace_substring(text, ".", ",") if decimal == "," else text
            if delimiter != (decimal or "."):
                return text
        elif (risky := pc.match_substring_regex(text, FORMULA_START)).true_count:
            text = pc.if_else(pc.and_not(risky, pc.match_substring_regex(text, NUMERIC)), joined("'", text), text)
        special = pc.match_substring_regex(text, rf'["\r\n\x{ord(delimiter):02x}]')
        return (
            pc.if_else(special, joined('"', pc.replace_substring(text, '"', '""'), '"'), text)
            if special.true_count
            else text
        )

    def joined(*parts: str | pa.Array, between: str = "") -> pa.Array:
        return pc.binary_join_element_wise(
            *(pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, between))
        )

    lines = joined(joined(*map(cells, columns), between=delimiter), "\n")
    header = delimiter.join(cells(pa.array(names)).to_pylist()) + "\n"
    return header.encode() + bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
