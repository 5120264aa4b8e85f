"""How a file is read, where its name and content do not say."""

import io
from typing import ClassVar, Literal

from pydantic import Field, field_validator

from stream_learner.settings.base import Settings
from stream_learner.settings.daemon import TOPIC_NAME
from stream_learner.settings.input import Separator

Format = Literal[
    "jsonl", "json", "fasttext", "libsvm", "csv", "tsv", "parquet", "xlsx", "annif", "text"
]


class FileSettings(Settings):
    #: Whether the command has any use for labels.
    learning: ClassVar[bool] = True

    format: Format | None = Field(
        None,
        title="Files",
        description="Format of input files. By default it is told from content and name.",
    )
    encoding: str = Field("utf-8", description="Encoding of input files, such as cp1252 or utf-16.")
    delimiter: Separator | None = Field(
        None,
        description="Character between the columns of a table. By default the header shows it.",
    )
    sheet: str | None = Field(
        None, description="Sheet of an Excel workbook. By default the one with the text column."
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError("not a text encoding; try utf-8, cp1252 or utf-16") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError("must be one character, and not a quote or a line break")
        return value


class PredictFileSettings(FileSettings):
    learning = False


class FeedSettings(Settings):
    topic: str = Field(title="Options", description="The topic; it is created if missing.")
    rate: float | None = Field(
        None, gt=0, description="Documents a second. By default as fast as Kafka takes them."
    )
    withhold: float = Field(
        0.0, ge=0, le=1, description="Share of the documents to send without their labels."
    )

    @field_validator("topic")
    @classmethod
    def _topic_name(cls, name: str) -> str:
        if not TOPIC_NAME.fullmatch(name):
            raise ValueError("a topic's name has only letters, digits and . _ -")
        return name
