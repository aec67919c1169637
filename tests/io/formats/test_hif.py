import json
import math

import pytest
import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io import InputError, from_hif_dict, read_hif, to_hif_dict, write_hif
from torch_geometric_hmn.operators import MagneticOperator
from torch_geometric_hmn.transforms import AddSingletonHyperedges

DOCUMENT = {
    "network-type": "directed",
    "metadata": {"name": "é"},
    "nodes": [{"node": 7, "weight": 2}, {"node": "7", "attrs": {"a": [1]}}, {"node": "alone"}],
    "edges": [{"edge": "007", "attrs": {"weight": 0.1}}, {"edge": 1, "weight": 3}],
    "incidences": [
        {"edge": "007", "node": 7, "direction": "tail", "weight": 0.123456789012345},
        {"edge": "007", "node": "7", "direction": "head"},
        {"edge": 1, "node": "7", "direction": "head", "attrs": {"role": "PI"}, "weight": 4},
    ],
}


@pytest.mark.parametrize("name", ["h.json", "h.json.gz"])
def test_everything_is_kept(tmp_path, name):
    write_hif(from_hif_dict(DOCUMENT), tmp_path / name)
    data = read_hif(tmp_path / name)
    assert to_hif_dict(data) == DOCUMENT
    assert (data.node_names, data.hyperedge_names) == (["7", "7", "alone"], ["007", "1"])
    assert data.hyperedge_index.tolist() == [[0, 1, 1], [0, 0, 1]]
    assert data.incidence_role.tolist() == [TAIL, HEAD, HEAD]
    assert data.node_weight.tolist() == [2, 1, 1]
    assert data.hyperedge_weight.tolist() == pytest.approx([0.1, 3])
    assert data.incidence_weight.tolist() == pytest.approx([0.123456789, 1, 4])


def test_edits_and_subsets_are_written():
    data = from_hif_dict(DOCUMENT).subgraph(torch.tensor([1]))
    data.node_names = ["renamed"]
    data.hyperedge_weight[0] = 0.3
    written = to_hif_dict(data)
    assert written["nodes"] == [{"node": "renamed", "attrs": {"a": [1]}}]
    assert written["edges"][0] == {"edge": "007", "weight": 0.3, "attrs": {"weight": 0.3}}
    assert written["incidences"][1] == DOCUMENT["incidences"][2] | {"node": "renamed"}
    assert DOCUMENT["edges"][0] == {"edge": "007", "attrs": {"weight": 0.1}}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_tensors_survive(tmp_path, dtype, device):
    index = torch.stack([torch.randint(9, (40,)), torch.randint(5, (40,))])
    weights = torch.rand(6, dtype=dtype), torch.rand(40, dtype=dtype)
    write_hif(IncidenceData(None, index, *weights, num_nodes=11).to(device), tmp_path / "h.json")
    data = read_hif(tmp_path / "h.json")
    assert torch.equal(data.hyperedge_index, index)
    assert (data.num_nodes, data.num_hyperedges) == (11, 6)
    assert torch.equal(data.incidence_weight, weights[1].float())
    again = [record["weight"] for record in to_hif_dict(data)["edges"]]
    assert torch.equal(torch.tensor(again, dtype=dtype), weights[0])


@pytest.mark.parametrize("incidence", [{"direction": "head", "weight": -2}, {"weight": 2}])
def test_what_an_operator_refuses_is_still_read(incidence):
    incidences = [{"edge": 0, "node": 0, "direction": "tail", "weight": 1}]
    incidences.append({"edge": 0, "node": 1, **incidence})
    data = from_hif_dict({"network-type": "directed", "incidences": incidences})
    assert to_hif_dict(data)["incidences"] == incidences
    with pytest.raises(ValueError, match="incidence_weight|role|direction"):
        MagneticOperator.from_incidence(**data.structure())


@pytest.mark.parametrize(
    "text, message",
    [
        ('{"incidences": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "must be an object"),
        ('{"incidences": [{"edge": 1, "node": true}]}', r"incidences\[0\] has the node True"),
        ('{"incidences": [{"edge": 1, "node": 1, "weight": NaN}]}', "finite number"),
        ('{"incidences": [], "edges": [{"edge":1, "weight":1}, {"edge":1, "weight":2}]}', "two"),
    ],
    ids=range(6),
)
def test_bad_files(save, text, message):
    with pytest.raises(InputError, match=message):
        read_hif(save(text))


def test_valid_files_round_trip(real_data, tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads((real_data / "hif" / "hif_schema.json").read_text())
    paths = sorted((real_data / "hif" / "test_files" / "HIF-compliant").iterdir())
    assert len(paths) == 15
    for path in paths + sorted((real_data / "hif" / "datasets").iterdir()):
        original = json.loads(path.read_bytes())
        write_hif(read_hif(path), tmp_path / "out.json")
        written = json.loads((tmp_path / "out.json").read_bytes())
        jsonschema.validate(written, schema)
        assert written["incidences"] == original["incidences"], path.name
        assert written["metadata"] == original.get("metadata", {})
        assert written["network-type"] == original.get("network-type", "undirected")
        for word in ("node", "edge"):
            expected = {r[word]: {word: r[word]} for r in original["incidences"]}
            expected |= {r[word]: r for r in original.get(f"{word}s", [])}
            assert {r[word]: r for r in written[f"{word}s"]} == expected, path.name


CAUSES = {
    "bad_edge_field": r"edges\[0\] has the unknown field 'test'",
    "bad_edge_without_id": "lacks 'edge'",
    "bad_incidence_field": "unknown field 'test'",
    "bad_network_type": "network-type 'badnt'",
    "bad_node_field": "unknown field 'test'",
    "bad_node_float": "node 1.23",
    "bad_node_without_id": "lacks 'node'",
    "bad_top_level_field": "top level has the unknown field 'test'",
    "empty": "lacks 'incidences'",
    "extra_fields_with_direction": "'extra_field'",
    "invalid_direction_value": "direction 'invalid_value'",
    "metadata_as_list": "metadata .* must be an object",
    "missing_required_field_incidence": "lacks 'node'",
    "missing_required_fields_with_direction": "lacks 'edge'",
    "single_incidence_with_direction_not_in_enum": "direction 'side'",
    "single_incidence_with_weight_as_string": "weight 'hello'",
}


@pytest.mark.parametrize("name", CAUSES)
def test_invalid_files_are_refused(real_data, name):
    with pytest.raises(InputError, match=CAUSES[name]):
        read_hif(real_data / "hif" / "test_files" / "HIF-non-compliant" / f"{name}.json")


def test_hyperedges_added_by_a_transform_are_written():
    incidence = {"edge": 1, "node": 1, "attrs": {"since": 1999}}
    data = from_hif_dict({"nodes": [{"node": 5}], "incidences": [incidence]})
    written = to_hif_dict(AddSingletonHyperedges()(data))
    assert written["incidences"] == [incidence, {"edge": "{5}", "node": 5}]


def test_nan_and_infinity_are_written_as_valid_json(tmp_path):
    text = 'a \\" NaN, -Infinity \\'
    attrs = {
        "a": math.nan,
        "b": [math.inf, {"c": -math.inf}],
        "d": torch.tensor([math.nan]),
        "NaN": text,
    }
    expected = {"a": None, "b": [math.inf, {"c": -math.inf}], "d": [None], "NaN": text}
    data = IncidenceData.from_sets([[0]], metadata=attrs)
    data.node_records = data.hyperedge_records = data.incidence_records = [{"attrs": attrs}]
    write_hif(data, path := tmp_path / "a.json")
    document = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert all(document[part][0]["attrs"] == expected for part in ("nodes", "edges", "incidences"))
    assert read_hif(path).metadata == expected
    data.node_names = [math.nan]
    with pytest.raises(ValueError, match="name is NaN"):
        write_hif(data, path)
