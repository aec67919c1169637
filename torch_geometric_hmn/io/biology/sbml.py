"""Metabolic models in SBML, read by libSBML."""

import html
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from torch_geometric_hmn.io.biology.reactions import MetabolicModel, Reaction
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.documents import checked_xml
from torch_geometric_hmn.io.optional import import_extra
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    import libsbml

_SUBSYSTEM_NOTE = re.compile(r">\s*SUBSYSTEM:([^<]*)<")  # as it was written before groups
_USED_ATTRIBUTE = re.compile(r"\b(stoichiometry|denominator|reversible|value) attribute")


def parse_sbml(text: str, path: PathLike) -> MetabolicModel:
    text = checked_xml(text, path, root="sbml")
    document = _document(text, path)  # it owns the model, and so must outlive it
    model = document.getModel()
    metabolite_ids = _plain_ids(model.getListOfSpecies(), "M_")
    reaction_ids = _plain_ids(model.getListOfReactions(), "R_")
    groups = _groups(model)
    reactions = []
    for reaction in model.getListOfReactions():
        lower, upper = _bounds(reaction, model)
        coefficients = _coefficients(reaction, model)
        subsystems = groups.get(reaction.getId()) or groups.get(reaction.getMetaId())
        reactions.append(
            Reaction(
                id=reaction_ids[reaction.getId()],
                name=reaction.getName().strip(),
                subsystems=subsystems or _noted_subsystems(reaction),
                coefficients=[(metabolite_ids.get(m, m), value) for m, value in coefficients],
                lower_bound=lower,
                upper_bound=upper,
            )
        )
    metabolites = [metabolite_ids[species.getId()] for species in model.getListOfSpecies()]
    return MetabolicModel(metabolites, reactions)


def _document(text: str, path: PathLike) -> "libsbml.SBMLDocument":
    sbml = import_extra("libsbml", "metabolic")
    document = sbml.readSBMLFromString(text)
    for error in map(document.getError, range(document.getNumErrors())):
        # Published models break many of SBML's rules. Only these breaches change the hypergraph.
        cause, kind = " ".join(error.getMessage().split()), error.getErrorId()
        is_misread = kind == sbml.XMLAttributeTypeMismatch and _USED_ATTRIBUTE.search(cause)
        if is_misread or kind == sbml.UnrecognizedElement or error.isFatal():
            raise InputError(f"{path}, line {error.getLine()}: {cause} Correct it")
    if document.getModel() is None:
        raise ValueError("it has no <model>")
    parts = document.getModel().getPlugin("comp")
    if parts and parts.getNumSubmodels():
        raise ValueError("it is made of submodels, which must be flattened first")
    bounds = document.getPlugin("fbc")
    if bounds and bounds.getPackageVersion() == 1:
        conversion = sbml.ConversionProperties()
        conversion.addOption("convert fbc v1 to fbc v2", True)
        conversion.addOption("strict", False)
        if document.convert(conversion) != sbml.LIBSBML_OPERATION_SUCCESS:
            raise ValueError("its flux bounds cannot be read")
    return document


def _plain_ids(items: "libsbml.ListOf", prefix: str) -> dict[str, str]:
    """The ids as the other formats have them: ``glc-D`` for ``M_glc__45__D``."""
    ids = [item.getId() for item in items]
    plain = {
        sid: re.sub(r"__(\d{2,3})__", lambda code: chr(int(code[1])), sid.removeprefix(prefix))
        for sid in ids
    }
    are_distinct = len(set(plain.values())) == len(plain)
    return plain if are_distinct else dict(zip(ids, ids))


def _coefficients(
    reaction: "libsbml.Reaction", model: "libsbml.Model"
) -> Iterator[tuple[str, float]]:
    for sign, side in ((-1, reaction.getListOfReactants()), (1, reaction.getListOfProducts())):
        for member in side:
            symbol = member.getId()
            has_rule = symbol and (model.getRule(symbol) or model.getInitialAssignment(symbol))
            if has_rule or member.isSetStoichiometryMath():
                raise ValueError(f"a coefficient of {reaction.getId()!r} is a formula, no number")
            size = member.getStoichiometry() if member.isSetStoichiometry() else 1
            yield member.getSpecies(), sign * size / member.getDenominator()


def _bounds(reaction: "libsbml.Reaction", model: "libsbml.Model") -> tuple[float, float]:
    """From the fbc package; or else from the kinetic law; or else from ``reversible``."""
    lower = upper = None
    if fbc := reaction.getPlugin("fbc"):
        lower, upper = (
            _bound(name, model) for name in (fbc.getLowerFluxBound(), fbc.getUpperFluxBound())
        )
    if law := reaction.getKineticLaw():
        lower = lower or law.getParameter("LOWER_BOUND")
        upper = upper or law.getParameter("UPPER_BOUND")
    least = -math.inf if reaction.getReversible() else 0
    return lower.getValue() if lower else least, upper.getValue() if upper else math.inf


def _bound(name: str, model: "libsbml.Model") -> "libsbml.Parameter | None":
    if name and model.getParameter(name) is None:
        raise ValueError(f"the bound {name!r} is not among its parameters")
    return model.getParameter(name) if name else None


def _groups(model: "libsbml.Model") -> dict[str, list[str]]:
    """The names of the groups that each id is in."""
    names: dict[str, list[str]] = {}
    package = model.getPlugin("groups")
    for group in package.getListOfGroups() if package else ():
        for member in group.getListOfMembers():
            if reference := member.getIdRef() or member.getMetaIdRef():
                names.setdefault(reference, []).append(group.getName() or group.getId())
    return names


def _noted_subsystems(reaction: "libsbml.Reaction") -> list[str]:
    notes = _SUBSYSTEM_NOTE.findall(reaction.getNotesString())
    return [html.unescape(note).strip() for note in notes]
