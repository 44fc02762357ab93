"""The words that ltssl knows in headings, cells and the names of files and folders."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_SPLITS = {
    "train": "train|training|trainval",
    "test": "test|testing",
    "holdout": "holdout|heldout",
    "val": "val|valid|validate|validation",
    "eval": "eval|evaluation|dev",
}
HELD_OUT = ("test", "holdout", "val", "eval")  # the first of these that has labels is the test split
NAMED = "named"  # the split of the images that a key names for testing
MIXED = "mixed"
# These may stand beside a split's word, as in test_list.txt and is_valid.
_FILLERS = re.compile(r"is|(?:data|set|dataset|split|list|image|img|file|label|annotation)s?|metadata")
_ANY_SPLIT = re.compile(r"(?i)train|test|val|dev|h[oe]ld")

NO_LABEL = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?", "-1")
UNLABELLED = re.compile(r"(?i)unlabell?ed(?:[\W_]?(?:set|data|images))?")
SUBJECTS = "patient|subject|participant|donor|individual|case|lesion|specimen|slide|burst|seq|sequence|video"
PLACES = "site|location|station|camera|deployment|hospital|study|exam|series|session|event|person|group"
MASKS = "mask|seg|segmentation|gt|ground.?truth|label|annotation|trimap|outline|matte|roi"

PATH_HEADING = re.compile(r"(?:image|img|file|photo|rel|relative)*(?:path|name|file|filename|id)?s?")
LABEL_HEADINGS = (  # the first kind that a table has wins
    re.compile(r"(?:fine)?(?:labels?|class|category|target)(?:name|id|index|idx|number)?"),
    re.compile(
        r"(?:(?!pred).*labels?|classes|categories|species|taxon|breed|diagnosis|dx|disease|findings?|choices?|"
        r"(?:ground)?truth)(?:name|id)?|annotation|scientificname"
    ),
)
SPLIT_HEADING = re.compile(
    r"(?:data)?(?:split|partition|k?fold)s?(?:name|id)?|traintest(?:split)?|(?:sub)?set"
)
_ID = "(?:id|uid|uuid|no|nr|num|number|name|code|key)"
GROUP_HEADING = re.compile(rf"(?:{SUBJECTS}|{PLACES}){_ID}?|.*(?:{SUBJECTS}){_ID}")
MAYBE_GROUP_HEADING = re.compile(
    rf"[psu]id|mrn|(?:mouse|biopsy|sample|scan|visit|clinic|cent(?:er|re)|plate|well|plot|farm|"
    rf"transect|track|trap|clip|recording){_ID}?"
)

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def tidy(text: str) -> str:
    """Return `text` with plain single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def folded(text: str) -> str:
    """Return a key that is equal for labels which differ only in case and spaces."""
    return tidy(text).lower()


def heading(text: str) -> str:
    """Return a key that is equal for `File Name`, `file_name` and `FILENAME`."""
    return re.sub(r"[\W_]+", "", text.casefold())


def words(name: str) -> list[str]:
    """Split a name into words in lower case: `seg_train`, `segTrain` and `seg-train-01` are alike."""
    found = " ".join(re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)).lower()
    return re.sub(r"\b(hold|held) out\b", r"\1out", found).split()


def _named_by(word: str) -> str:
    for split, forms in _SPLITS.items():
        if re.fullmatch(f"(?:is)?(?:{forms})(?:set|data|images)?", word):
            return split
    return ""


@lru_cache(1 << 12)
def split_of(name: str) -> str:
    """Return the split that a name stands for, if any. `train_val` is training, and `train_test` `MIXED`."""
    named = set(map(_named_by, words(name))) if _ANY_SPLIT.search(name) else set()
    if {"train", "test"} <= named:
        return MIXED
    return next((split for split in _SPLITS if split in named), "")


def other_words(name: str) -> list[str]:
    """Return what `name` says beside its split: `seg` of both `seg_train` and `seg_test_images`."""
    return [word for word in words(name) if not (_named_by(word) or _FILLERS.fullmatch(word))]


def is_plain(name: str) -> bool:
    """Say whether `name` stands for one split and nothing else."""
    return split_of(name) in _SPLITS and not other_words(name)


def are_serial(names: Iterable[str]) -> bool:
    """Say whether `names` differ only in their numbers, as do camera1 and camera2."""
    return len({re.sub(r"[0-9]+", "", name) for name in names}) == 1
