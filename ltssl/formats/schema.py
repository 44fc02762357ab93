"""The shapes of records, histories and published figures. They validate only: all stay plain dicts."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

Percent = Annotated[float, Field(ge=0, le=100)]
Count = Annotated[int, Field(ge=0)]
Seconds = Annotated[float, Field(ge=0)]

GROUPS = ("many", "medium", "few")


class Part(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Draw(Part):
    classes: Count
    class_mean: Percent
    many: Percent | None
    medium: Percent | None
    few: Percent | None


class Budget(Part):
    """How the labels behind an accuracy were chosen, and what each draw of them gave."""

    rule: str
    labels: Count
    draws: Annotated[list[Draw], Field(min_length=1)]


class Accuracy(Part):
    avg: Percent
    class_mean: Percent | None = None
    many: Percent | None
    medium: Percent | None
    few: Percent | None
    group_std: Percent | None
    per_class: list[Percent | None]
    budget: Budget | None = None


class Gap(Part):
    balanced: Percent
    imbalanced: Percent
    absolute: float
    relative: float | None


Value = Annotated[
    Annotated[Accuracy, Tag("")] | Annotated[float | None, Tag("number")],
    Discriminator(lambda value: "" if isinstance(value, dict) else "number"),
]


class Metrics(Part):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Value]
    gap: dict[str, Gap] | None = None
    validation: dict[str, Accuracy] | None = None
    own: dict[str, Value] | None = None


class Declared(Part):
    title: str
    better: Literal["higher", "lower"] | None
    digits: Annotated[int, Field(ge=0, le=12)]
    headline: bool
    note: str = ""


class Fingerprints(Part):
    train: str | None
    probe: str | None
    test: str | None


class Sizes(Part):
    train: Count | None
    probe: Count | None
    test: Count | None


class Groups(Part):
    many: list[Count] = []
    medium: list[Count] = []
    few: list[Count] = []


class ExtraPart(Part):
    fingerprint: str
    size: Count


class Data(Part):
    name: str
    fingerprints: Fingerprints
    sizes: Sizes
    class_names: list[str]
    class_counts: list[Count]
    groups: Groups
    decode: Any
    validation: ExtraPart | None = None


class Evaluator(Part):
    name: str
    revision: int
    settings: dict[str, Any]
    target: Data | None = None


class Component(Part):
    type: str


class Config(Part):
    name: str
    recipe: str | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)]
    epochs: Count
    batch_size: Count
    data: dict[str, Any]
    backbone: Component
    augment: dict[str, Any]
    method: Component
    plugins: dict[str, dict[str, Any] | None]
    pool: ExtraPart | None = None


class Time(Part):
    train_seconds: Seconds | None
    evaluate_seconds: Seconds | None


class Hashes(Part):
    protocol: str
    recipe: str


class Record(Part):
    hashes: Hashes
    config: Config
    revisions: dict[str, int]
    code: dict[Annotated[str, Field(pattern=r"@-?\d+$")], Annotated[list[int], Field(min_length=1)]] = {}
    uses_labels: bool
    label_free_weights: bool = False
    relative_steps: Annotated[float, Field(gt=0)] = 1
    model: dict[str, str] = {}
    data: Data
    evaluator: Evaluator
    metrics: Metrics
    declared: dict[str, Declared] = {}
    time: Time
    environment: dict[str, Any]


class Epoch(Part):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | list[float | None] | None]
    epoch: float


class History(Part):
    label: str
    epochs: list[Epoch]


class HeldOut(Part):
    test: list[str] | None = None
    train: list[str] | None = None


class Listed(Part):
    record: str
    data: dict[str, Any]
    manifest: str | None = None


class Index(Part):
    evaluations: list[Listed]


class Figure(Part):
    table: int | str
    metric: str
    data: str
    ratio: float | None = None
    profile: str | None = None
    shots: int | str | None = None
    split: int | None = None
    method: str
    plugins: list[str]
    variant: str | None = None
    uses_labels: bool = False
    many: Percent | None = None
    medium: Percent | None = None
    few: Percent | None = None
    group_std: Percent | None = None
    avg: Percent


class Reported(Part):
    format: str
    version: int
    name: str
    source: str
    settings: dict[str, dict[str, Any]]
    notes: dict[str, str]
    titles: dict[str, str] = {}
    figures: list[Figure]
