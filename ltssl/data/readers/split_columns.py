"""The split that the columns of a sheet state, in words or as flags."""

import re
from collections import Counter

from ltssl.data.readers.sheets import Sheet, flags_of, has_column, named
from ltssl.data.readers.table import Reading
from ltssl.data.readers.words import (
    HELD_OUT,
    MIXED,
    UNLABELLED,
    heading,
    is_plain,
    meaning,
    other_words,
    split_of,
)
from ltssl.errors import UserError, some

_SPLIT = re.compile(r"(?:data)?(?:split|partition|k?fold)s?(?:name|id)?|traintest(?:split)?|(?:sub)?set")
_MAYBE_SPLIT = re.compile(r"(?:data)?(?:set|subset|part|usage|phase|stage|mode)s?")
_FILLERS = {"is", "in", "for", "use", "used", "as", "set", "split", "data", "image", "img", "flag"}
_REDRAW = "set `data.split_column=False`"


def stated_splits(
    sheet: Sheet, free: list[str], reading: Reading, labelled: bool
) -> tuple[list[str] | None, list[str]]:
    """The split of each row if the `free` columns state any, and the columns that do."""
    if (given := reading.split_column) is False:
        return None, []
    names = [named(sheet, given, "split_column")] if given and has_column(sheet, given) else []
    found = {
        name: splits
        for name in (names if given else free)
        if (splits := _by_flags(sheet, name, free) or _by_words(sheet, name, reading, labelled))
    }
    if doubtful := [name for name in found if not given and _in_doubt(sheet, name, found[name])]:
        if len(doubtful) == len(found):
            raise UserError(
                f"The column {doubtful[0]} of {sheet.file} may mark a split, or something else. If it does, "
                f"set `data.split_column={doubtful[0].strip()}`. If not, {_REDRAW}."
            )
        found = {name: splits for name, splits in found.items() if name not in doubtful}
    # Flags such as is_train, is_val and is_test each state their own rows.
    stated = [set(row) - {""} for row in zip(*found.values(), strict=True)] if len(found) > 1 else []
    if any(len(row) > 1 for row in stated):
        raise UserError(
            f"{sheet.file} has different splits in {some(list(found))}. Choose with `data.split_column`."
        )
    return [min(row, default="") for row in stated] or next(iter(found.values()), None), list(found)


def flagged(name: str) -> str | None:
    """The split whose rows a column of this name would mark."""
    split = split_of(name) or split_of(heading(name).removeprefix("is"))
    return None if split == MIXED else split


def _is_plain_flag(name: str) -> bool:
    return bool(flagged(name)) and (not split_of(name) or set(other_words(name)) <= _FILLERS)


def _in_doubt(sheet: Sheet, name: str, splits: list[str]) -> bool:
    """`covid_test` may be a finding, and an `is_valid` that holds for most images a check of quality."""
    if flagged(name) not in HELD_OUT or flags_of(sheet.columns[name]) is None or not any(splits):
        return False
    return not _is_plain_flag(name) or 2 * splits.count("val") > len(splits)


def _by_flags(sheet: Sheet, name: str, free: list[str]) -> list[str] | None:
    cells = sheet.columns[name]
    if not (split := flagged(name)) or (flags := flags_of(cells)) is None:
        return None
    if split != "train":
        return [split if flag else "" for flag in flags]
    rest = "" if any(_is_plain_flag(other) and flagged(other) in HELD_OUT for other in free) else "test"
    return ["train" if flag else rest if cell else "" for flag, cell in zip(flags, cells, strict=True)]


def _by_words(sheet: Sheet, name: str, keys: Reading, labelled: bool) -> list[str] | None:
    sizes = Counter(cells := sheet.columns[name])
    if len(sizes) > 100 and not keys.split_column:
        return None
    splits = {it: split_of(it) if meaning(it) and not UNLABELLED.fullmatch(it) else "" for it in sizes}
    worded, kinds = [value for value in sizes if splits[value]], set(splits.values()) - {""}
    certain = bool(keys.split_column or _SPLIT.fullmatch(heading(name)))
    certain = certain or (len(sizes) == 2 and _is_plain_flag(name))  # yes and no in another language
    plain = worded and all(is_plain(it) or splits[it] == "" for it in sizes)
    likely = labelled and len(sizes) < 6 and (any(map(is_plain, worded)) or {"train"} < kinds - {None})
    if not (certain or plain or likely or (worded and _MAYBE_SPLIT.fullmatch(heading(name)))):
        return None
    if kinds == {"eval", "test"} and "" not in splits.values():  # a development set, and a test set
        splits = {it: "train" if heading(it) == "dev" else was for it, was in splits.items()}
    for split, key in (("train", keys.train_part), ("test", keys.test_part)):
        if chosen := [value for value in sizes if key and meaning(value) == meaning(key)]:
            rest = "other" if keys.train_part or "train" in splits.values() else "train"
            splits = {
                it: {split: "other", None: rest, MIXED: rest}.get(was, was) for it, was in splits.items()
            }
            splits |= dict.fromkeys(chosen, split)
    if strange := sorted(value for value in sizes if splits[value] in (None, MIXED)):
        if len(sizes) == 1:
            return None
        tests = [it for split in HELD_OUT for it in sorted(sizes) if splits[it] == split]
        example = [*tests, min(reversed(strange), key=sizes.__getitem__)][0]
        raise UserError(
            f"The column {name} of {sheet.file} holds {some(strange)}, and it is not clear which rows are "
            f"for testing. Name their value, as in `data.test_part={example}`. To have ltssl draw the test "
            f"images, {_REDRAW}."
        )
    return [str(splits[value]) for value in cells]
