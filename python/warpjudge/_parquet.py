"""Parquet for the native program, through pyarrow, which is optional."""

import importlib.util
import json
from typing import Any

_GROUP_BYTES = 32 << 20  # of JSON lines, which is all that is held at once


def is_available() -> bool:
    return importlib.util.find_spec("pyarrow") is not None


def read_rows(path: str, columns: list[str]) -> list[dict[str, object]]:
    """With those of the columns that the file has."""
    if not is_available():
        raise ValueError("Parquet needs pyarrow. Run pip install 'warpjudge[parquet]'.")
    import pyarrow.parquet

    with open(path, "rb") as opened:
        file = pyarrow.parquet.ParquetFile(opened)
        present = [name for name in columns if name in file.schema_arrow.names]
        rows: list[dict[str, object]] = file.read(present).to_pylist()
    for row in rows:
        for name, value in row.items():
            if not isinstance(value, str | int | float | None):
                raise ValueError(f"`{name}` holds {type(value).__name__}, not text or a number.")
            if value != value:  # pandas has NaN for a number that is missing.
                row[name] = None
    return rows


def convert(lines_path: str, columns_json: str, parquet_path: str) -> None:
    """The columns are described in src/dataset/table_file.hpp."""
    import pyarrow.parquet

    columns = json.loads(columns_json)
    schema = pyarrow.schema(_type_of(columns, pyarrow.json_()))
    as_text = pyarrow.schema(_type_of(columns, pyarrow.string()))  # which Python's values can fill
    with (
        open(lines_path, "rb") as lines,
        open(parquet_path, "wb") as file,
        pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        while group := lines.readlines(_GROUP_BYTES):
            rows = [_stored(json.loads(line), columns) for line in group]
            writer.write_table(pyarrow.Table.from_pylist(rows, as_text).cast(schema))


def _type_of(form: Any, json_type: object) -> Any:
    import pyarrow

    if isinstance(form, dict):
        return pyarrow.struct({name: _type_of(inner, json_type) for name, inner in form.items()})
    if isinstance(form, list):
        return pyarrow.list_(_type_of(form[0], json_type))
    return json_type if form == "json" else pyarrow.type_for_alias(form)


def _stored(value: Any, form: Any) -> object:
    if isinstance(form, dict):
        return {name: _stored(value[name], inner) for name, inner in form.items()}
    if isinstance(form, list):
        return [_stored(item, form[0]) for item in value]
    return json.dumps(value, ensure_ascii=False) if form == "json" else value
