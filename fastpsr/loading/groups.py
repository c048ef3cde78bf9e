"""The sheets of one table as TrialFiles, read with the ids on which they are to be joined."""

from collections.abc import Sequence
from dataclasses import replace

from fastpsr.errors import InputError, NoLabels, listed
from fastpsr.formats.bosaris import dialect_of
from fastpsr.loading import class_files
from fastpsr.loading.inputs import Group
from fastpsr.loading.lists import Id, read_list
from fastpsr.loading.matrices import read_matrix
from fastpsr.loading.options import Options
from fastpsr.loading.roles import Assignment, Need, assign
from fastpsr.loading.side_tables import SideTable
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets import names
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.sheet import Sheet, are_labels
from fastpsr.trials.matrices import IDS


def read_group(
    group: Group, options: Options, speakers: Sequence[SideTable], *, labelled: bool, is_shard: bool
) -> list[TrialFile]:
    """The systems' files, and then any key. `speakers` has the lists of --row-speakers."""
    sheets = [*group.systems, *filter(None, [group.key])]
    id_lists = options.matrices.ids if options.matrices else ()
    files = {
        sheet: read_matrix(sheet, options.hints, id_lists, speakers, is_key=sheet is group.key)
        for sheet in sheets
        if _is_matrix(sheet, options, is_key=sheet is group.key)
    }
    assignments = _assignments(group, files, options, labelled=labelled)
    has_sides = bool(files or options.embeddings)
    joined = _ids_to_join(assignments, has_sides=has_sides, is_shard=is_shard)
    pattern = options.id_pattern if len(sheets) > 1 else None
    needs_ids = bool(options.meta or options.speakers.files or options.speakers.pattern)
    for assignment, ids in zip(assignments, joined, strict=True):
        own = tuple(dict.fromkeys(name for name, _ in ids))
        kept = own or (assignment.roles.ids if assignment.ids_are_certain else ())
        assignment = replace(assignment, roles=assignment.roles._replace(ids=kept))
        if len(group.systems) > 1:  # which go by their files' names
            assignment = replace(assignment, is_chosen=False)
        if options.embeddings and kept == ("1", "2"):
            titles = assignment.titles | dict(zip(kept, IDS, strict=True))
            assignment = replace(assignment, titles=titles)
        files[assignment.sheet] = read_list(assignment, ids, pattern, needs_ids=needs_ids)

    found = [files[sheet] for sheet in sheets]
    if speakers and not any(each.sides for each in found):
        raise InputError(
            "--row-speakers is for a matrix with no id twice along a side. For a list of trials, "
            "use --speakers FILE."
        )
    if group.is_target is not None and options.matrices:
        found = [class_files.of_every_cell(each, group.is_target) for each in found]
    if group.is_target is False and options.histogram:
        found = list(map(class_files.of_histogram, found))
    if options.key_columns.label == IDS and found[0].layout == "matrix":
        found[0] = replace(found[0], has_choices=True)
    if group.key and (found[-1].labels or options.targets_only):
        found[:-1] = [replace(each, labels=None) for each in found[:-1]]
    return found


def _is_matrix(sheet: Sheet, options: Options, *, is_key: bool) -> bool:
    if dialect_of(sheet):
        return is_key or not options.columns.scores
    if not options.matrices or sheet.roles:
        return False
    if isinstance(sheet, ArraySheet):
        return not is_key or any(len(sheet.entries[name].shape) == 2 for name in sheet.names)
    cells = [cell for name in sheet.names[1:100] for cell in sheet.sample(name)[:20]]
    return not is_key or are_labels(cells, options.hints.labels)


def _assignments(
    group: Group, matrices: dict[Sheet, TrialFile], options: Options, *, labelled: bool
) -> list[Assignment]:
    """The roles of the columns of each sheet that is not a matrix, with the key's last."""
    columns = options.columns
    sheets = [sheet for sheet in group.systems if sheet not in matrices]
    if group.is_target is not None:
        found = [assign(sheet, Need.CLASS_SCORES, columns) for sheet in sheets]
        return [replace(each, is_target=group.is_target) for each in found]
    others = columns._replace(label=())
    found = [
        assign(sheet, Need.SCORES, others if at else columns) for at, sheet in enumerate(sheets)
    ]
    has_labels = any(each.labels for each in matrices.values())
    if group.key and group.key not in matrices:
        has_labels |= bool(found and found[0].roles.label) or options.targets_only
        must_label = labelled and not (has_labels or options.embeddings)
        chosen = options.key_columns
        are_pairs = options.targets_only and (not found or len(found[0].roles.ids) == 2)
        if are_pairs and chosen.ids is None and group.key.names == ["1", "2"]:
            chosen = chosen._replace(ids=("1", "2"))  # though one may look like labels
        key = assign(group.key, Need.KEY, chosen, labels=must_label)
        if names.matching(names.CM_LABEL, list(key.roles.label)) and not columns.system:
            # ASVspoof 5's scores have a column for each kind of label.
            found = [assign(sheet, Need.SCORES, others._replace(system="cm")) for sheet in sheets]
        if key.roles.label or options.targets_only:
            found = [replace(each, roles=each.roles._replace(label=())) for each in found]
        return [*found, replace(key, roles=key.roles._replace(scores=()))]
    if labelled and sheets and not has_labels:
        try:
            found[0] = assign(sheets[0], Need.LABELLED_SCORES, columns)
        except NoLabels:
            if not (options.embeddings or matrices or options.speakers.files):  # which may label
                raise
    return found


def _ids_to_join(lists: list[Assignment], *, has_sides: bool, is_shard: bool) -> list[list[Id]]:
    """For each list, the ids to join on. Without any, its rows pair by position.

    `has_sides` says that a matrix or embeddings take part, which have two ids for each trial.
    Shards keep their ids, to be checked for trials that occur in two of them.
    """
    having = [each for each in lists if each.roles.ids]
    if len(having) + has_sides < 2:
        is_checked = is_shard and all(each.ids_are_certain for each in having)
        return [[(name, None) for name in each.roles.ids if is_checked] for each in lists]
    ids = _shared_by_name(having) or [each.roles.ids for each in having]
    counts = {*map(len, ids), *([2] if has_sides else [])}
    joined: dict[Sheet, list[Id]] = {}
    for each, own in zip(having, ids, strict=True):
        samples = {name: set(each.sheet.sample(name)) for name in own} if len(counts) > 1 else {}
        if counts == {1, 2} and len(own) == 1 and _are_pairs(samples[own[0]]):
            joined[each.sheet] = [(own[0], 0), (own[0], 1)]
        else:
            joined[each.sheet] = [(name, None) for name in own]
    fewest = min([*map(len, joined.values()), *([2] if has_sides else [])])
    for sheet, its in joined.items():
        # A column with one value, such as NIST's side, tells no trials apart.
        spare = [id_ for id_ in its if len(its) > fewest and _is_constant(sheet, id_[0])]
        if len(its) - len(spare) > fewest:
            raise _unlike_ids(joined, has_sides=has_sides)
        joined[sheet] = [id_ for id_ in its if id_ not in spare[fewest - len(its) :]]
    if has_sides and fewest < 2:
        raise _unlike_ids(joined, has_sides=has_sides)
    return [joined.get(each.sheet, []) for each in lists]


def _shared_by_name(lists: list[Assignment]) -> list[tuple[str, ...]] | None:
    """The id columns that all share, if the names are the users' own or the counts differ."""
    are_settled = all(each.ids_are_certain for each in lists)
    are_alike = len({len(each.roles.ids) for each in lists}) == 1
    if (are_settled and are_alike) or len(lists) < 2 or not all(each.sheet.named for each in lists):
        return None
    spellings = [{name.casefold(): name for name in each.roles.ids} for each in lists]
    common = [name for name in spellings[0] if all(name in other for other in spellings)]
    known = [len(each.roles.ids) for each in lists if each.ids_are_certain]
    if not common or len(common) < min(known, default=0):
        return None
    return [tuple(spelt[name] for name in common) for spelt in spellings]


def _are_pairs(sample: set[str]) -> bool:
    """Whether they are like 'enrol*test'."""
    return bool(sample) and all("*" in text for text in sample)


def _is_constant(sheet: Sheet, name: str) -> bool:
    """Only a sample is looked at. If the rest differ, the join finds a trial twice."""
    if sample := sheet.sample(name):
        return len(sample) > 1 and len(set(sample)) == 1
    return len(sheet.field(name).coded.values) == 1


def _unlike_ids(joined: dict[Sheet, list[Id]], *, has_sides: bool) -> InputError:
    each = " and ".join(
        f"{s.name} by {listed(name for name, _ in ids)}" for s, ids in joined.items()
    )
    if not has_sides:
        return InputError(
            f"the files name a trial by different numbers of columns: {each}. Choose the same ones "
            "with --ids and --key-ids, or pair rows by position with --ids ''."
        )
    sided = any(name.casefold() == "side" for ids in joined.values() for name, _ in ids)
    way = (
        "Where trials are on both sides of a call, each side needs a vector of its own: join each "
        "segment's id and side into one column"
        if sided
        else "Name the two columns with --key-ids or, in the scores, with --ids"
    )
    return InputError(
        "a matrix and embeddings need a trial's two ids, of its enrolment and its test, but the "
        f"trials are named in {each}. {way}."
    )
