"""The wording of every note, by its kind.

The first text of each says what was found. Any reader may see it, as in a report, so it names no
option. A second text advises whoever ran the command. Braces name the note's fields, and the words
of `Terms`.
"""

from fastpsr.errors import option

GIVE_SPEAKERS = "Give speakers with --speakers or --speaker-pattern (in Python, speakers=)"
ADD_SHARDS = "If the files are parts of one set, add --shards (in Python, give load a list)"

_REGULARIZE = option("regularize", 1e-4)
_SPLINE = option("shape", "spline")
_TOO_SURE = "the results are less certain than they look"
_ARE_ITS_SYSTEMS = (
    "Check that the systems, their order and their unit are as in training, and that the scores "
    "are not LLRs already."
)
_TRAINED_RANGE = "outside the range that the model was trained on, {low:.4g} to {high:.4g}"
_BOTH_CLLRS = "a Cllr of {cllr:.3g} where its minimum is {min_cllr:.3g}"
_BELOW_CHANCE = "{targets} score lower than {non_targets} (AUC {auc:.3f})."
_HELD_BY_OUTLIERS = "{what} up to {reach:.3g} times as far out as the rest hold the slope near 0."
_REMOVE_OUTLIERS = (
    "Remove them if they stand for failed trials, or use a bounded rule such as brier"
)
_FEW_REPLICATES = "intervals from only {replicates:,} replicates fall short of that confidence."
_FAILURES = "{n:#trial} without a usable score: {tar:#target} and {non:#non_target}"
_MADE_ALIKE = "The LLRs are right only if both were scored in the same way."

_OF_READING = {
    "title_line": ("line {lines} of {file} was taken as a title.",),
    "header_line": ("line {line} of {file} was taken as a header: {names:list}.",),
    "trial_as_header": (
        "line {line} of {file} looks like a {trial}, and was left out as a header.",
        "If it is a trial, leave out --header.",
    ),
    "trials_in_comments": (
        "some comments in {file} have the shape of a {trial}. They were left out.",
    ),
    "hole_in_labels": ("{hole}, which was read as {non_targets}.",),
    "padding": (
        "{words:list} at the end of {file} was taken as padding, which leaves {n:#score}.",
    ),
    "score_column": (
        "column {column} of {file} was taken as the score, and {rest}.",
        "To confirm or change that, use --score.",
    ),
    "labels_are_decisions": (
        "the labels in column {column} of {file} are just a threshold on the score, so they may be "
        "the system's own decisions.",
        "If so, give the true labels with --key.",
    ),
    "labels_unused": ("the labels were not used: {why}",),
    "numbered_systems": (
        "{files:list3} were taken as {n} systems on the same {trials}.",
        f"{ADD_SHARDS}.",
    ),
    "odd_shard": ("among the shards, {files:list3} is named unlike the rest, and was read too.",),
    "unread_files": ("of the folder {folder}, these were not read: {files:list3}.",),
    "unlike_shards": (
        "the shards from {files} on are paired in order, but are not numbered alike.",
    ),
    "subsets": (
        "{file} holds the subsets {subsets:list}.",
        "When you measure these LLRs, choose one, as with --where subset=eval.",
    ),
    "unscored_trials": ("left out {n:#trial} of {key} with no score in {file}.",),
    "trials_without_vectors": ("left out {n:#trial} of {key} with an id that has no vector.",),
    "unnamed_scores": ("left out {n:#score} of {file} that {key} does not name.",),
    "own_condition": ("the {trials} have their own {name!r}, so that of {file} was not used.",),
    "own_measure": (
        "the {trials} have their own {name:list}, so that is not taken from the vectors of {file}.",
    ),
}

_OF_VECTORS = {
    "vectors_without_speakers": ("left out {n:#vector} with no {speaker}, such as {ids:list}.",),
    "invalid_vectors": ("left out {n:#invalid vector} of {source}, such as {ids:list}.",),
    "own_pairs": (
        "both sides have some of the same recordings, such as {example}. Their {trials} against "
        "themselves were left out.",
    ),
    "test_is_enrolled": (
        "in {n:#trial}, such as {example}, the test vector is one of those enrolled. That flatters "
        "the system.",
        "Take such trials off the list.",
    ),
    "flat_cohort": (
        "the cosines of {example} with the cohort deviate by only {deviation:.0e}, so rounding can "
        "move its scores by {error:.0e}.",
        "Centre the vectors, or give them as float64.",
    ),
}

_OF_SPEAKERS = {
    "no_speakers": (
        "the data name no {speakers}, so the {trials} are taken to be independent: {risk}.",
        f"{GIVE_SPEAKERS}.",
    ),
    "linked_non_targets": (
        "the target trials link the two sides of {n:#non-target trial}, so a label may be wrong, "
        "and several {speakers} were taken as one.",
        f"{GIVE_SPEAKERS}.",
    ),
    "one_id": (
        "the {trials} have only one id, so each of its values counts as a separate {speaker}. If "
        f"some are the same {{speaker}}, {_TOO_SURE}.",
        f"{GIVE_SPEAKERS}.",
    ),
    "unlinked_ids": (
        "the {speaker} of {n:#id} is unknown, as they are in no target trial. If they share "
        f"{{speakers}} with other ids, {_TOO_SURE}.",
        f"{GIVE_SPEAKERS}.",
    ),
    "same_speaker_non_targets": (
        "the same {speaker} is named on both sides of {n:#non-target trial}. Either those labels "
        "are wrong, or a second {speaker} is not named, and so is not held out or resampled.",
    ),
    "split_targets": (
        "{n:#target trial} with a different {speaker} on each side. If one {speaker} has two "
        f"names, {_TOO_SURE}.",
    ),
    "split_targets_in_key": (
        "the key has {n:#target trial} with a different {speaker} on each side, such as {example}. "
        "Its labels were used.",
        "Check that the key and the speaker list belong to these vectors.",
    ),
    "split_targets_by_pattern": (
        "the pattern {pattern!r} gives {n:#target trial} a different {speaker} on each side, such "
        f"as {{example}}. If one {{speaker}} has two names, {_TOO_SURE}.",
        "Correct --speaker-pattern.",
    ),
    "unknown_speaker": (
        "{name:list} is taken for one {speaker}'s name.",
        "If it means that the speaker is not known, name them or leave out those trials.",
    ),
    "too_many_ids": (
        "there are too many enrolment ids to add up the cost of each.",
        f"{GIVE_SPEAKERS}.",
    ),
}

_OF_TRAINING = {
    "equal_scores": ("all the scores are equal, so they say nothing: every LLR is 0.",),
    "redundant_input": (
        "{input} is constant, or a copy or weighted sum of earlier inputs: its weight is 0.",
    ),
    "barely_overlap": (
        "the classes barely overlap, so few {trials} determine the slope, and LLRs on new data may "
        "be far too confident.",
        f"Use more or harder trials, or {_REGULARIZE}.",
    ),
    "near_collapse": (
        "the {rule} rule at tau = {tau:.3g} is close to collapse: few {trials} support its steep "
        "slope.",
        f"Check it on other data, or use {_REGULARIZE}.",
    ),
    "outliers": (_HELD_BY_OUTLIERS, f"{_REMOVE_OUTLIERS}, or {_SPLINE}."),
    "outliers_in_fusion": (_HELD_BY_OUTLIERS, f"{_REMOVE_OUTLIERS}."),
    "negative_slope": (
        "the slope is negative: a higher score counts as evidence for a {non_target}.",
        "The model allows for that, but if it is a surprise, check the labels.",
    ),
    "misfit": (
        "a straight line fits these scores poorly: {share:.0%} of its cost on the training "
        "{trials} is calibration loss.",
        f"For a map that bends, use {_SPLINE}.",
    ),
    "pav_cannot_rise": (
        "{targets} do not score above {non_targets}, and PAV can only rise.",
        f"If lower scores mean target, use {option('reverse')}.",
    ),
    "regularized": ("the fit {why}, so it was made with a penalty.", "That is regularize={by}."),
    "class_lacking": (
        "a class is lacking for {by} = {values:list}, where the pooled calibration will serve.",
    ),
    "mixed_not_trained": (
        "{mixed}, which were left out.",
        f"To calibrate such trials too, add {option('fallback')}.",
    ),
    "mixed_get_pooled": ("{mixed}, which will get the pooled calibration.",),
    "bound_at_1": ("the data supports no LR {sides} 1, so the ELUB clips all such to 1.",),
    "cells_without_fit": ("some cells have no fit: {status}.",),
    "few_speakers_to_select": ("costs from only {n:#speaker} are rough.",),
    "no_gain": ("at these operating points, the scores do no better than ignoring them would.",),
}

_OF_APPLYING = {
    "other_system": (
        "the training scores were {trained:list}, and these are {given:list}, which were taken in "
        "their place.",
    ),
    "other_unit": ("{given}, and the training scores were {trained}.",),
    "other_unit_by_header": (
        "{given}, and the training scores were {trained}.",
        "If they are alike after all, add {option}.",
    ),
    "renamed_column": (
        "the training scores were in a column {header:list}, and these are in 'llr', as fastpsr "
        "calls its natural-log LLRs.",
        "If they are not those, say so with {option}.",
    ),
    "not_converted": ("{given}, and they were not converted.",),
    "calibrated_twice": (
        "these scores are a model's LLRs already, and the training scores were not known to be.",
        "Give the raw scores, or no model.",
    ),
    "unknown_scoring": (
        f"the model was trained on {{scoring}}, and nothing says how these scores were made. "
        f"{_MADE_ALIKE}",
    ),
    "unknown_training_scoring": (
        f"these scores are {{scoring}}, and nothing says how the training scores were made. "
        f"{_MADE_ALIKE}",
    ),
    "one_far_outside": (
        f"one of {{input}}, {{value:.4g}}, lies far {_TRAINED_RANGE}.",
        _ARE_ITS_SYSTEMS,
    ),
    "far_outside": (
        f"about {{share:.0%}} of {{input}} lie {_TRAINED_RANGE}: they run from {{least:.4g}} to "
        "{most:.4g}.",
        _ARE_ITS_SYSTEMS,
    ),
    "one_outside": (
        "the {trial} had a score outside the range that the model was trained on, so its LLR "
        "is extrapolated.",
    ),
    "outside": (
        "{n:#trial} of {total:,} had a score outside the range that the model was trained on, "
        "so their LLRs are extrapolated.",
    ),
    "clipped": ("clipped {n:#LLR} to the model's bounds.",),
    "fallback": ("{n:#trial} had no calibration for their value, and got the pooled one.",),
    "rounded_posteriors": (
        "{n:#posterior} rounded to exactly 0 or 1, which loses their order.",
        "LLRs would keep it.",
    ),
    "wrote_nan": ("wrote NaN for {n:#trial} without a usable score.",),
    "lost_columns": ("left out the columns that not every input has: {columns:list}.",),
    "direction_unrecorded": (
        "{file} has no place to say that lower scores mean target.",
        "Read it with --reverse.",
    ),
    "prior_unrecorded": (
        "{file} has no place to say that it holds posteriors at prior {prior:g}.",
        "Do not read it with --score-type probability, which assumes even odds. --format text "
        "keeps the prior in a header.",
    ),
}

_OF_MEASURING = {
    "dropped": ("left out {n:#trial} without a usable score.",),
    "dropped_by_class": (f"left out {_FAILURES}.",),
    "rejected": (f"counted as rejected {_FAILURES}.",),
    "infinite_cllr": ("a rejected failure has an LR of 0, and so Cllr is infinite.",),
    "failures_exceed_rate": (
        "a {miss_rate} of {rate} has no figure, since the failures of {n:#target} alone exceed it.",
    ),
    "reversed": (_BELOW_CHANCE, f"If lower scores mean target, use {option('reverse')}."),
    "reversed_twice": (_BELOW_CHANCE, "Check the labels, and whether --reverse is right."),
    "reversed_by_model": (
        _BELOW_CHANCE,
        "Check the labels, and that the model is for these scores or needs --reverse.",
    ),
    "near_chance": (
        _BELOW_CHANCE,
        "That is near chance: check that the scores and the labels are in the same order.",
    ),
    "uncalibrated": (
        "these scores look uncalibrated, so Cllr and the actual DCF are no measure of the system. "
        "The error rates and the minima hold.",
        f"As LLRs the scores run from {{low:.4g}} to {{high:.4g}}, with {_BOTH_CLLRS}. Calibrate "
        "them with `fit`{or_declare}.",
    ),
    "poorly_calibrated": (
        f"these LLRs are poorly calibrated for these {{trials}}, with {_BOTH_CLLRS}.",
        "Check that the model is for this system, and for trials like these.",
    ),
    "ties": (
        "some {targets} and {non_targets} tie at the best threshold. The official scorer cuts ties "
        "by the order of the rows, so its minimum DCF may be lower, by up to {gain:.2g}, and its "
        "EER may differ too.",
    ),
    "threshold_decides_all": (
        "the threshold {threshold:g} {verb} every {trial}.",
        "--threshold is a natural-log LLR, after any model, --score-type and --reverse, and not a "
        "raw score.",
    ),
    "fa_rate_too_low": (
        "a {fa_rate} of {rate} has no figure: the lowest rate that {n:#non_target} can measure is "
        "1/{n:,}.",
        "Ask for {lowest} or more, or for 0 to allow no error in these trials.",
    ),
    "miss_rate_too_low": (
        "a {miss_rate} of {rate} has no figure: the lowest rate that {n:#target} can measure is "
        "1/{n:,}.",
        "Ask for {lowest} or more, or for 0 to allow no error in these trials.",
    ),
    "fpir_too_low": (
        "an FPIR of {rate} has no figure: the lowest rate that these non-mated searches can "
        "measure is 1/{n:,}.",
        "Ask for {lowest} or more, or for 0 to allow no error in these searches.",
    ),
    "rate_out_of_reach": (
        "no threshold keeps to a {fa_rate} of {rate}, since a score of +inf is always accepted. "
        "Its figures are at the lowest rate that is reached, {reached:.3g}.",
    ),
    "no_t_dcf": ("the ASV system accepts none of these spoofs, so there is no t-DCF.",),
    "subsystems_lacking": (
        "there is no t-DCF or t-EER, since the asv-score or the cm-score of {n:#trial} is not a "
        "number.",
    ),
    "t_eer_near_chance": (
        "the two subsystems together do little better than chance.",
        "Check that asv-score and cm-score are not swapped, and that both rise for genuine trials.",
    ),
    "t_eer_unequal": (
        "the t-EER's three rates do not meet: {targets_missed:.2%} of targets are missed, and "
        "{non_targets_accepted:.2%} of non-targets and {spoofs_accepted:.2%} of spoofs accepted.",
        "Check that asv-score and cm-score both rise for genuine trials. If many scores tie, give "
        "them more digits, since the official scorer cuts ties and would give another t-EER.",
    ),
    "mates_may_be_lost": (
        "a search whose mate was left out counts as non-mated, which makes every rate look better.",
        "To count such a mate as missed, give its trial the score nan, and add --reject-invalid.",
    ),
    "mixed_in_no_group": (
        "the two sides differ in {columns} in {n:#trial}, which count in the pooled figures "
        "and in no group.",
    ),
    "groups_without_targets": (
        "many values of {by:list} have no {targets}.",
        "To set each one's non-targets against all the targets, use {option} in place of --by.",
    ),
    "no_intervals": ("there are too few {speakers} for intervals.", "That is because {why}"),
    "not_measured": ("there are no figures, as one kind of {trial} is lacking.", "That is, {why}"),
    "few_speakers": ("intervals from only {n:#speaker} are rough, and may be too narrow.",),
    "few_replicates": (_FEW_REPLICATES, "Give --bootstrap {needed:,} or more."),
    "confidence_too_high": (
        _FEW_REPLICATES,
        "So would the most that --bootstrap allows. Give a lower --confidence.",
    ),
    "widened": (
        "rounding the scores into bins may have widened some intervals considerably, "
        "so they can hide a small effect.",
        "Those are {metrics:list}, and the JSON's bootstrap.widening says by how much.",
    ),
    "few_errors_in_difference": (
        "some DCFs rest on under {n} errors of one kind, so a few more errors could reverse "
        "their difference.",
    ),
    "unlike_trials": ("the results are not of the same {trials}: their counts differ.",),
    "threshold_on_two_scales": (
        "the threshold is a plain score for {raw} and an LLR for the rest, so their errors there "
        "do not compare.",
        "Use --at-fa or --at-miss, or give each system a model.",
    ),
}

_OF_DRAWING = {
    "infinite_cross_entropy": (
        "a {trial} has an infinite LLR on the wrong side, so the cross-entropy is infinite.",
    ),
    "no_curve": ("there is no curve: {why}",),
    "many_curves": ("beyond {n} curves, some look alike.", "Draw them in several plots."),
    "outside_limits": (
        "no curve lies within those limits.",
        "Give limits in the units of the axes, with rates in %.",
    ),
    "no_report": ("no report: {why}",),
}

KINDS: dict[str, tuple[str, ...]] = {
    **_OF_READING,
    **_OF_VECTORS,
    **_OF_SPEAKERS,
    **_OF_TRAINING,
    **_OF_APPLYING,
    **_OF_MEASURING,
    **_OF_DRAWING,
    "other": ("{text}",),
}


# What holds of a whole set is not said again of each of its groups.
OF_THE_WHOLE = "uncalibrated", "dropped_by_class", "rejected", "infinite_cllr", "fallback"
