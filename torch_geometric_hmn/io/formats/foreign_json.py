"""Other programs' JSON, which is not read, and the code that converts each."""

import os

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.utils.paths import PathLike

_XGI = """\
import json, pathlib, xgi, torch_geometric_hmn.io as io
h = xgi.from_hypergraph_dict(json.loads(pathlib.Path({path!r}).read_bytes()))
io.write_hif(io.from_xgi(h), "converted.json")"""
# hypergraphx's own write_hif does not write valid HIF.
_HYPERGRAPHX = """\
import json, pathlib, xgi, torch_geometric_hmn.io as io
header, *records = json.loads(pathlib.Path({path!r}).read_bytes())
h = xgi.DiHypergraph() if "Directed" in header["hypergraph_type"] else xgi.Hypergraph()
h.add_nodes_from((r["idx"], r["metadata"]) for r in records if r["type"] == "node")
[h.add_edge(r["interaction"], **r["metadata"]) for r in records if r["type"] == "edge"]
io.write_hif(io.from_xgi(h), "converted.json")"""
_MODELSEED_MODEL = """\
import cobra, cobrakbase.core.kbase_object_factory as kbase
model = kbase.KBaseObjectFactory().build_object_from_file({path!r}, "KBaseFBA.FBAModel")
cobra.io.save_json_model(model, "converted.json")"""
# This needs the rest of the ModelSEEDDatabase repository around the file.
_MODELSEED_DATABASE = """\
import cobra, modelseedpy.biochem, pathlib
repository = pathlib.Path({path!r}).parents[1]
model = cobra.Model()
model.add_reactions(modelseedpy.biochem.from_local(repository).reactions)
cobra.io.save_json_model(model, "converted.json")"""
_LISTS = """\
import json, pathlib, pandas, torch_geometric_hmn.io as io
lists = pandas.Series(json.loads(pathlib.Path({path!r}).read_bytes()), name="members")
io.write_hif(io.read_table(lists.rename_axis("hyperedge")), "converted.json")"""
# By a field of the document, or of its first record.
_FORMAT_OF_FIELD = {
    "edge-dict": ("XGI's own JSON", _XGI),
    "hypergraph_type": ("hypergraphx's JSON", _HYPERGRAPHX),
    "modelreactions": ("a ModelSEED or KBase model", _MODELSEED_MODEL),
    "stoichiometry": ("a part of the ModelSEEDDatabase repository", _MODELSEED_DATABASE),
}


def refuse_foreign_json(document: object, path: PathLike) -> None:
    if found := _format_of(document):
        name, code = found
        line = code.replace("\n", "; ").format(path=os.path.abspath(os.path.expanduser(path)))
        raise InputError(
            f"{path} is {name}, which is not read. Run this in Python, and read "
            f"converted.json: {line}"
        )


def _format_of(document: object) -> tuple[str, str] | None:
    first = document[0] if isinstance(document, list) and document else document
    if isinstance(first, dict):
        for field, found in _FORMAT_OF_FIELD.items():
            if field in first:
                return found
        if first is not document or first.keys() & {"incidences", "nodes", "edges", "reactions"}:
            return None
        first = next(iter(first.values()), None)
    is_members = isinstance(first, list) and first and isinstance(first[0], str | int)
    return ("JSON with a list of members for each hyperedge", _LISTS) if is_members else None
