import gzip
import json
import math
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from torch_geometric.data import Batch

from torch_geometric_hmn import io
from torch_geometric_hmn.data import HEAD, TAIL
from torch_geometric_hmn.io import InputError, files, read_hypergraph
from torch_geometric_hmn.io.formats import documents
from torch_geometric_hmn.transforms import AddSingletonHyperedges

METABOLITES = ["a-1", "NO", "c", "unused"]  # YAML 1.1 takes NO for false
REACTIONS = {  # the coefficients, the bounds, the name and the subsystem
    "on": ({"a-1": -2, "NO": 1}, 0, 10, "Forward & on", "first"),
    "back": ({"a-1": -1, "c": 0.5}, -10, 0, "Backward", "first"),
    "both": ({"NO": -1, "c": 1}, -math.inf, math.inf, "", "second"),
    "forced": ({"c": -1}, -10, -1, "Uptake", ""),
    "shut": ({"c": -1}, 0, 0, "", ""),
}
EXPECTED = {
    "on": ({"a-1": 2}, {"NO": 1}, False, "Forward & on", "first"),
    "back": ({"c": 0.5}, {"a-1": 1}, False, "Backward", "first"),
    "both": ({"NO": 1}, {"c": 1}, True, "", "second"),
    "forced": ({}, {"c": 1}, False, "Uptake", ""),
    "shut": ({"c": 1}, {}, False, "", ""),
}
CORE = 'xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1"'


def reactions(data):
    sides = [({}, {}) for _ in range(data.num_hyperedges)]
    incidences = (data.incidence_role.tolist(), data.incidence_weight.tolist())
    for node, hyperedge, role, weight in zip(*data.hyperedge_index.tolist(), *incidences):
        sides[hyperedge][[TAIL, HEAD].index(role)][data.node_names[node]] = weight
    rest = zip(
        data.hyperedge_reversible.tolist(),
        data.hyperedge_full_names,
        data.hyperedge_subsystem_names,
    )
    return {name: (*pair, *more) for name, pair, more in zip(data.hyperedge_names, sides, rest)}


def document():
    fields = ("metabolites", "lower_bound", "upper_bound", "name", "subsystem")
    return {
        "metabolites": [{"id": name} for name in METABOLITES],
        "reactions": [{"id": id} | dict(zip(fields, row)) for id, row in REACTIONS.items()],
    }


def write_yaml(path):
    pytest.importorskip("yaml")
    lines = ["!!omap", "- metabolites:", *(f"  - id: {name}" for name in METABOLITES)]
    lines += ["- reactions:"]
    for id, (coefficients, lower, upper, name, subsystem) in REACTIONS.items():
        lines += ["  - !!omap", f"    - id: {id}", f"    - name: {name or 'null'}"]
        lines += [f"    - subsystem: [{subsystem}]", "    - metabolites: !!omap"]
        lines += [f"      - {metabolite}: {value}" for metabolite, value in coefficients.items()]
        lines += [f"    - lower_bound: {lower}", f"    - upper_bound: {upper}"]
    path.write_text("\n".join(lines).replace("inf", ".inf"))


def write_mat(path):
    coefficients, lower, upper, names, subsystems = zip(*REACTIONS.values())
    matrix = [[column.get(name, 0) for column in coefficients] for name in METABOLITES]
    texts = {"mets": METABOLITES, "rxns": [*REACTIONS], "rxnNames": names, "subSystems": subsystems}
    model = {field: np.array(cells, object) for field, cells in texts.items()}
    model |= {"S": scipy.sparse.csc_array(matrix), "lb": lower, "ub": upper}
    scipy.io.savemat(path, {"model": model, "other": 1}, do_compression=True, oned_as="column")


def write_sbml(path, level=3, fbc=2):
    """With the bounds in either version of the fbc package, or else in kinetic laws."""
    libsbml = pytest.importorskip("libsbml")
    spaces = libsbml.SBMLNamespaces(level, 1)
    if level == 3:
        spaces.addPackageNamespace("fbc", fbc)
        spaces.addPackageNamespace("groups", 1)
    file = libsbml.SBMLDocument(spaces)
    model, groups = file.createModel(), {}
    species = {name: "M_" + name.replace("-", "__45__") for name in METABOLITES}
    for id in species.values():
        model.createSpecies().setId(id)
    for id, (coefficients, lower, upper, name, subsystem) in REACTIONS.items():
        reaction = model.createReaction()
        reaction.setId(f"R_{id}"), reaction.setName(name), reaction.setReversible(True)
        for metabolite, value in coefficients.items():
            member = reaction.createReactant() if value < 0 else reaction.createProduct()
            member.setSpecies(species[metabolite]), member.setStoichiometry(abs(value))
            member.setConstant(True)
        reaction.setFast(False)
        law = reaction.createKineticLaw() if level == 2 else None
        for side, value in (("Lower", lower), ("Upper", upper)):
            if level == 3 and fbc == 1:
                bound = model.getPlugin("fbc").createFluxBound()
                bound.setReaction(f"R_{id}")
                bound.setOperation("greaterEqual" if side == "Lower" else "lessEqual")
            else:
                bound = (law or model).createParameter()
                bound.setId(f"{side.upper()}_BOUND" if law else f"{id}{side}")
            bound.setValue(value)
            if level == 3 and fbc == 2:
                getattr(reaction.getPlugin("fbc"), f"set{side}FluxBound")(bound.getId())
        if level == 2:
            reaction.setNotes(f'<p xmlns="http://www.w3.org/1999/xhtml">SUBSYSTEM: {subsystem}</p>')
        elif subsystem:
            if subsystem not in groups:
                groups[subsystem] = model.getPlugin("groups").createGroup()
            groups[subsystem].setName(subsystem)
            groups[subsystem].createMember().setIdRef(f"R_{id}")
    path.write_text(libsbml.writeSBMLToString(file))


WRITERS = {
    "m.json": lambda path: path.write_text(json.dumps(document())),
    "m.yml": write_yaml,
    "m.mat": write_mat,
    "m.xml": write_sbml,
    "fbc1.xml": lambda path: write_sbml(path, fbc=1),
    "level2.sbml": lambda path: write_sbml(path, level=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_hypergraph_packed_or_not(tmp_path, save, name):
    WRITERS[name](path := tmp_path / name)
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.write(path, name)
    for file in (path, save(gzip.compress(path.read_bytes()), f"{name}.gz"), tmp_path / "m.zip"):
        data = read_hypergraph(file)
        assert reactions(data) == EXPECTED and data.node_names == METABOLITES and data.validate()


def test_a_reaction_without_bounds_runs_as_it_is_written(save):
    model = document() | {"reactions": [{"id": 7, "metabolites": {"c": 1, "NO": -1, "a-1": 0}}]}
    data = read_hypergraph(save(json.dumps(model), "m.json"))
    assert reactions(data) == {"7": ({"NO": 1}, {"c": 1}, False, "", "")}


def test_what_is_known_of_a_reaction_follows_it(save, tmp_path):
    data = read_hypergraph(save(json.dumps(document()), "m.json"))
    expected = {name: EXPECTED[name] for name in ("both", "back")}
    assert reactions(data.hyperedge_subgraph(torch.tensor([2, 1]))) == expected
    part = Batch.from_data_list([data, data]).hyperedge_subgraph(torch.tensor([2, 6]))
    assert part.hyperedge_reversible.tolist() == [True, False]
    assert part.hyperedge_full_names == ["", "Backward"]
    assert part.hyperedge_subsystem_names == ["second", "first"]
    assert AddSingletonHyperedges()(data).hyperedge_reversible.nonzero().tolist() == [[2]]
    io.write_hif(data, tmp_path / "hif.json")
    assert reactions(read_hypergraph(tmp_path / "hif.json")) == EXPECTED


@pytest.mark.parametrize(
    "change, message",
    [
        ({"id": None}, "one of its reactions has no id"),
        ({"id": "back"}, "two reactions have the id 'back'"),
        ({"metabolites": {"x": 1}}, "'x' is not among its metabolites"),
        ({"metabolites": {"c": None}}, "None stands where a number belongs"),
        ({"metabolites": {"c": "NaN"}}, "in 'on', the weight nan"),
        ({"lower_bound": 11}, "the bounds of 'on' allow no flux"),
    ],
)
def test_a_model_that_contradicts_itself_is_refused(save, change, message):
    model = document()
    model["reactions"][0] |= change
    with pytest.raises(InputError, match=message):
        read_hypergraph(save(json.dumps(model), "m.json"))


def sbml(reactant='stoichiometry="2"', notes="", before=""):
    pytest.importorskip("libsbml")
    return f"""{before}<sbml {CORE}><model>{notes}
        <listOfSpecies><species id="M_a"/><species id="a"/></listOfSpecies>
        <listOfReactions><reaction id="r" reversible="true" fast="false">
        <listOfReactants><speciesReference species="M_a" {reactant}/></listOfReactants>
        <listOfProducts><speciesReference species="M_a"/><speciesReference species="a"/>
        </listOfProducts></reaction></listOfReactions></model></sbml>"""


def test_sbml_with_a_catalyst_and_no_bounds_under_another_name(save):
    path = save(sbml(), "m.txt")
    with pytest.raises(InputError, match="pass `format='cobra'`"):
        read_hypergraph(path)
    found = reactions(read_hypergraph(path, "cobra"))
    assert found == {"r": ({"M_a": 2}, {"M_a": 1, "a": 1}, True, "", "")}


@pytest.mark.parametrize(
    "parts, message",
    [
        ({"reactant": 'stoichiometry="0,5"'}, "line 4: .*stoichiometry"),
        ({"notes": "<listOfReaction/>"}, "line 1: .*'listOfReaction' is not part"),
        ({"reactant": "<"}, "not valid XML.*line 4"),
        ({"before": '<!DOCTYPE sbml [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'}, "DOCTYPE"),
        ({"notes": "<notes>" * 10**5}, "over the limit of 100 levels"),
        ({"notes": "<notes>" + "<p/>" * 100 + "</notes>"}, "or 50 elements"),
        ({"before": "<html>"}, "is XML, but not SBML"),
    ],
)
def test_bad_sbml_is_refused(save, monkeypatch, parts, message):
    monkeypatch.setattr(documents, "MAX_ELEMENTS", 50 if "50" in message else 1000)
    with pytest.raises(InputError, match=message):
        read_hypergraph(save(sbml(**parts), "m.xml"))


def test_yaml_runs_no_code_and_does_not_swell(save, tmp_path):
    pytest.importorskip("yaml")
    model = "metabolites: [{id: &a a}]\nreactions: [{id: *a, metabolites: {a: 1}}]\n"
    call = f"notes: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']"
    assert read_hypergraph(save(model + call, "m.yaml")).hyperedge_names == ["a"]
    assert not (tmp_path / "made").exists()
    aliases = "".join(f"k{i + 1}: &k{i + 1} [*k{i}, *k{i}, *k{i}]\n" for i in range(30))
    for text in ("k0: &k0 [x]\n" + aliases, "deep: " + "[" * 500):
        with pytest.raises(InputError, match="over the limit"):
            read_hypergraph(save(model + text, "m.yaml"))


def test_a_mat_file_without_a_model(tmp_path, save):
    scipy.io.savemat(path := tmp_path / "m.mat", {"x": np.eye(20)})
    with pytest.raises(InputError, match="0 structs with the field 'rxns'"):
        read_hypergraph(path)
    with pytest.raises(InputError, match="damaged"):
        read_hypergraph(save(path.read_bytes()[:300], "m.mat"))


@pytest.mark.parametrize(
    "path, counts",
    [
        ("formats/e_coli_core.xml", (72, 95, 360)),
        ("metabolic/universe.xml.zip", (10_695, 17_888)),
    ],
)
def test_real_sbml(real_data, path, counts):
    pytest.importorskip("libsbml")
    data = read_hypergraph(real_data / path)
    assert (data.num_nodes, data.num_hyperedges, data.num_incidences)[: len(counts)] == counts


@pytest.mark.parametrize(
    "name",
    ["mini.json", "mini.yml", "mini.mat", "mini_cobra.xml"]
    + ["formats/e_coli_core.xml", "metabolic/iAF692.xml.gz", "metabolic/iAF1260b.json"],
)
def test_against_cobrapy(request, name):
    cobra = pytest.importorskip("cobra")
    own = Path(cobra.__file__).with_name("data")
    path = (request.getfixturevalue("real_data") if "/" in name else own) / name
    loaders = {".json": "load_json_model", ".yml": "load_yaml_model", ".mat": "load_matlab_model"}
    model = getattr(cobra.io, loaders.get(path.suffix, "read_sbml_model"))(str(path))
    expected = {}
    for r in model.reactions:
        sides = [
            {m.id: float(np.float32(abs(r.metabolites[m]))) for m in side}
            for side in (r.reactants, r.products)
        ]
        sides = sides[::-1] if r.lower_bound < 0 and not r.reversibility else sides
        expected[r.id] = (*sides, r.reversibility, r.name.strip(), r.subsystem)
    data = read_hypergraph(path)
    assert reactions(data) == expected and data.node_names == [m.id for m in model.metabolites]


@pytest.mark.parametrize(
    "variable, unit", [(np.zeros(1 << 22), "bytes"), (np.full(5000, "", object), "items")]
)
def test_a_mat_file_is_measured_before_it_is_unpacked(tmp_path, monkeypatch, variable, unit):
    monkeypatch.setattr(files, "_FEW_ITEMS", 1000)
    scipy.io.savemat(path := tmp_path / "m.mat", {"x": variable}, do_compression=True)
    monkeypatch.delattr(scipy.io, "loadmat")
    with pytest.raises(InputError, match=f"{unit} for each packed byte"):
        read_hypergraph(path)
