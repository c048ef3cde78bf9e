"""What a protocol's file says, checked. docs/guides/protocols.md sets out its keys."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args

from fastpsr.errors import InputError, listed
from fastpsr.notes.terms import TermsName, terms_named
from fastpsr.roc.dcf import Application
from fastpsr.roc.metrics import METRICS, View
from fastpsr.roc.tandem import Form, Tandem
from fastpsr.support.checks import number, positive, probability
from fastpsr.support.pipes import PathLike
from fastpsr.support.toml_files import read_toml
from fastpsr.trials.conditions import as_names, natural
from fastpsr.trials.filters import Clause, clauses_of
from fastpsr.trials.labels import spelling

_FOLDER = Path(__file__).with_name("named")
NAMED = sorted((path.stem for path in _FOLDER.glob("*.toml")), key=natural)

_KINDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("name", "note", "terms"), str),
    **dict.fromkeys(("cost_miss", "cost_fa"), (int, float)),
    **dict.fromkeys(("where", "where_non_target", "shares", "asv"), dict),
    "priors": (list, float),
    "equalize": (list, str),
    "metrics": list,
    "t_dcf": (str, int),
}
_OF_NAMED = "apart", "cuts_ties", "p_known"  # keys that a user's file cannot have
_ASV_RATES = "p_miss", "p_fa", "p_fa_spoof"


class Apart(NamedTuple):
    """Trials that are scored on their own, where the key has that column."""

    column: str
    value: str
    point: Application


@dataclass(frozen=True)
class Definition:
    name: str
    points: tuple[Application, ...]  # none, if they follow from the ASV system
    path: str | None = None  # of a user's file
    note: str = ""
    terms: TermsName = "detection"
    where: tuple[Clause, ...] = ()
    where_non_target: tuple[Clause, ...] = ()
    equalize: tuple[str, ...] = ()
    shares: Mapping[str, float] = field(default_factory=dict)  # of Pfa, for each of its labels
    p_known: float | None = None
    apart: Apart | None = None
    t_dcf: Form | None = None
    asv: Tandem | None = None  # where the protocol fixes that system's rates
    metrics: tuple[str, ...] = ()
    cuts_ties: bool = False  # whether its official scorer puts thresholds between tied scores

    @property
    def has_spoofs(self) -> bool:
        """Whether it weights the non-targets and the spoofs of a set with three classes."""
        return set(self.shares) == {"nontarget", "spoof"}

    @property
    def is_of_countermeasure(self) -> bool:
        """Whether the scores that it takes are themselves a countermeasure's, for a t-DCF."""
        return bool(self.t_dcf) and not self.has_spoofs

    @property
    def views(self) -> list[View]:
        """Which other trials its metrics take."""
        return sorted({each.view for each in METRICS if each.key in self.metrics} - {"planned"})


def read_protocol(protocol: PathLike) -> Definition:
    """Read a protocol by its name, or from the user's TOML file."""
    is_text = isinstance(protocol, str | os.PathLike)
    if not is_text or not (protocol in NAMED or os.fspath(protocol).lower().endswith(".toml")):
        raise InputError(
            f"--protocol must be one of {', '.join(NAMED)}, or a file that ends in .toml, not "
            f"{protocol!r}."
        )
    is_named = protocol in NAMED
    path = _FOLDER / f"{protocol}.toml" if is_named else Path(protocol)
    entries = read_toml(path)
    try:
        if not is_named:
            _check_keys(entries)
        found = _defined({"name": path.stem} | entries, None if is_named else os.fspath(path))
        _check_metrics(found)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"cannot use the protocol {protocol}: {error}") from None
    return found


def _check_keys(entries: dict[str, Any]) -> None:
    for key, value in entries.items():
        if key in _OF_NAMED:
            raise InputError(f"{key} is for the named protocols alone. Leave it out.")
        if key not in _KINDS:
            raise InputError(
                f"it has an unknown key {listed([key])}. The keys are {', '.join(_KINDS)}."
            )
        if not isinstance(value, _KINDS[key]):
            raise InputError(f"its {key} cannot be {listed([str(value)])}.")
    if "asv" in entries and set(entries["asv"]) != set(_ASV_RATES):
        raise InputError(
            f"its asv must have just the keys {', '.join(_ASV_RATES)}, and has "
            f"{listed(entries['asv']) or 'none'}."
        )
    if "equalize" in entries and "shares" in entries:
        raise InputError("equalize and shares would each undo the other. Keep one.")


def _check_metrics(found: Definition) -> None:
    offered = [metric.key for metric in METRICS if metric.on_request]
    if unknown := [str(key) for key in found.metrics if key not in offered]:
        raise InputError(f"its metrics can be {', '.join(offered)}, not {listed(unknown)}.")
    for keys, what in (({"act_a_dcf", "min_a_dcf"}, "an a-DCF"), ({"t_eer"}, "a t-EER")):
        if keys & set(found.metrics) and not found.has_spoofs:
            raise InputError(
                f"{what} needs the shares of nontarget and spoof, and of no other label, as in "
                "shares = { nontarget = 1, spoof = 2 }."
            )
    if found.t_dcf and found.has_spoofs and not (found.asv and found.asv.c2 and found.points):
        raise InputError(
            "a t-DCF beside the shares of nontarget and spoof needs priors, and fixed rates in asv "
            "with a p_fa_spoof above 0."
        )


def _defined(entries: dict[str, Any], path: str | None) -> Definition:
    form = _form(entries)
    apart = None
    if rest := entries.get("apart"):
        apart = Apart(str(rest["column"]), str(rest["value"]), Application(rest["prior"]))
    asv = None
    if form and (rates := entries.get("asv")):
        asv = Tandem._of(form, None, *(probability(rates[key], key) for key in _ASV_RATES))
    return Definition(
        name=entries["name"],
        points=_points(entries, is_optional=bool(form)),
        path=path,
        note=entries.get("note", ""),
        terms=terms_named(entries.get("terms", "detection"), "its terms").name,
        where=tuple(clauses_of(entries.get("where", {}))),
        where_non_target=tuple(clauses_of(entries.get("where_non_target", {}))),
        equalize=as_names(entries.get("equalize")),
        shares=_shares(entries.get("shares", {})),
        p_known=share_of_known(entries["p_known"]) if "p_known" in entries else None,
        apart=apart,
        t_dcf=form,
        asv=asv,
        metrics=tuple(entries.get("metrics", ())),
        cuts_ties=entries.get("cuts_ties", False),
    )


def share_of_known(value: object) -> float:
    if not 0 <= (share := number(value, "--p-known")) <= 1:
        raise InputError(f"--p-known must be from 0 to 1, not {share:g}.")
    return share


def _shares(given: dict[str, Any]) -> dict[str, float]:
    """As fractions, by each label's usual spelling."""
    shares = {
        spelling(label): positive(share, f"the share of {label}") for label, share in given.items()
    }
    if len(shares) < len(given):
        raise InputError(f"its shares spell one label in two ways, among {listed(given)}.")
    return {label: share / sum(shares.values()) for label, share in shares.items()}


def _points(entries: dict[str, Any], *, is_optional: bool) -> tuple[Application, ...]:
    priors = entries.get("priors", [])
    priors = priors if isinstance(priors, list) else [priors]
    if not priors and (not is_optional or {"cost_miss", "cost_fa"} & set(entries)):
        raise InputError("it needs priors, as in priors = [0.01, 0.005].")
    priors = [probability(prior, "each of its priors") for prior in priors]
    if len(set(priors)) < len(priors):
        raise InputError("it has a prior twice, which would count double in the mean cost.")
    costs = [positive(entries.get(key, 1.0), f"its {key}") for key in ("cost_miss", "cost_fa")]
    return tuple(Application(prior, *costs) for prior in priors)


def _form(entries: dict[str, Any]) -> Form | None:
    if "t_dcf" not in entries and "asv" not in entries:
        return None
    forms: tuple[Form, ...] = get_args(Form)
    for form in forms:
        if form == str(entries.get("t_dcf")):
            return form
    raise InputError('its t_dcf must be "2019" or "2021".')
