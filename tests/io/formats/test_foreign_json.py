"""Each message's code is run as it stands, and must give the hypergraph that was saved."""

import json

import pytest

from torch_geometric_hmn.data import HEAD, TAIL
from torch_geometric_hmn.io import InputError, read_hypergraph


@pytest.fixture
def converted(tmp_path, monkeypatch):
    def convert(path, name):
        with pytest.raises(InputError, match=f"is {name}") as caught:
            read_hypergraph(path)
        monkeypatch.chdir(tmp_path)
        exec(str(caught.value).partition("converted.json: ")[2], {})
        return read_hypergraph("converted.json")

    return convert


def incidences(data):
    roles = data.incidence_role.tolist() if "incidence_role" in data else [0] * data.num_incidences
    rows = zip(*data.hyperedge_index.tolist(), roles)
    return sorted((hyperedge, data.node_names[node], role) for node, hyperedge, role in rows)


@pytest.mark.parametrize(
    "document, name",
    [
        ({"edge-dict": {}, "reactions": 1}, "XGI's own JSON"),
        ([{"hypergraph_type": "Hypergraph"}], "hypergraphx's JSON"),
        ({"modelreactions": []}, "a ModelSEED or KBase model"),
        ([{"id": "rxn00001", "stoichiometry": []}], "a part of the ModelSEEDDatabase"),
    ],
)
def test_the_format_is_named(save, document, name):
    with pytest.raises(InputError, match=f"is {name}"):
        read_hypergraph(save(json.dumps(document), "h.json"))


def test_xgi(save, converted):
    xgi = pytest.importorskip("xgi")
    peer = xgi.Hypergraph([["a", "b"]])
    peer.add_edge(["b"], weight=3)
    peer.add_node("alone")
    data = converted(save(json.dumps(xgi.to_hypergraph_dict(peer)), "it's.json"), "XGI")
    assert incidences(data) == [(0, "a", 0), (0, "b", 0), (1, "b", 0)]
    assert data.hyperedge_weight.tolist() == [1, 3] and "alone" in data.node_names


@pytest.mark.parametrize("directed", [False, True])
def test_hypergraphx(tmp_path, converted, directed):
    hypergraphx = pytest.importorskip("hypergraphx")
    pytest.importorskip("xgi")
    kind = hypergraphx.DirectedHypergraph if directed else hypergraphx.Hypergraph
    peer = kind([(("a",), ("b",)) if directed else ("a", "b")], weighted=True, weights=[3])
    peer.add_node("alone")
    hypergraphx.readwrite.save_hypergraph(peer, str(path := tmp_path / "h.json"), fmt="json")
    data = converted(path, "hypergraphx")
    assert incidences(data) == [(0, "a", TAIL * directed), (0, "b", HEAD * directed)]
    assert data.hyperedge_weight.tolist() == [3] and "alone" in data.node_names


def test_a_modelseed_model(save, converted):
    pytest.importorskip("cobrakbase")
    place = {"modelcompartment_ref": "~/modelcompartments/id/c0"}
    compound = place | {"name": "", "charge": 0, "formula": "H", "compound_ref": "~/x"}
    reagents = [{"coefficient": c, "modelcompound_ref": f"~/{m}_c0"} for m, c in zip("ab", (-1, 2))]
    reaction = place | {"id": "r_c0", "name": "", "direction": "<", "reaction_ref": "~/r"}
    reaction |= {"protons": 0, "probability": 0, "modelReactionProteins": []}
    cytosol = {"id": "c0", "label": "", "pH": 7, "potential": 0, "compartmentIndex": 0}
    model = dict.fromkeys(("id", "name", "genome_ref", "type", "source", "source_id"), "m")
    model |= dict.fromkeys(("gapfillings", "gapgens", "biomasses"), [])
    model["modelcompartments"] = [cytosol | {"compartment_ref": "~/c"}]
    model["modelcompounds"] = [compound | {"id": name} for name in ("a_c0", "b_c0")]
    model["modelreactions"] = [reaction | {"modelReactionReagents": reagents}]
    data = converted(save(json.dumps(model), "m.json"), "a ModelSEED")
    assert incidences(data) == [(0, "a_c0", HEAD), (0, "b_c0", TAIL)]


def test_modelseeds_database(tmp_path, save, converted):
    pytest.importorskip("modelseedpy")
    lists = ("Compound_Aliases", "Compound_Names", "Reaction_Aliases", "Reaction_Names")
    for name in (*lists, "Reaction_ECs", "Structures"):
        folder = "Biochemistry/" + ("Structures" if name == "Structures" else "Aliases")
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        save("id\talias\tsource\n", f"{folder}/Unique_ModelSEED_{name}.txt")
    save(json.dumps([{"id": m, "name": m} for m in "ab"]), "Biochemistry/compound_00.json")
    parts = [{"compound": m, "coefficient": c, "compartment": 0} for m, c in zip("ab", (-1, 2))]
    reaction = {"id": "rxn1", "name": "", "reversibility": "<", "stoichiometry": parts}
    data = converted(save(json.dumps([reaction]), "Biochemistry/reaction_00.json"), "a part")
    assert incidences(data) == [(0, "a_0", HEAD), (0, "b_0", TAIL)]


@pytest.mark.parametrize("lists", [{"e": ["a", "b"], "f": ["b"]}, [["a", "b"], ["b"]]])
def test_plain_lists_of_members(save, converted, lists):
    data = converted(save(json.dumps(lists), "h.json"), "JSON with a list of members")
    assert incidences(data) == [(0, "a", 0), (0, "b", 0), (1, "b", 0)]
