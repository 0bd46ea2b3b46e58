"""What requests may hold. An unknown field is refused: a misspelt filter must not pass for no filter."""

from typing import Annotated, Any

from fastapi import Path, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from replik.core.limits import DEFAULT_LIMIT, MAX_LIMIT
from replik.core.results import DEFAULT_COLLECTION, Effort, SimilarMethod
from replik.workers.queries import Method, QueryOptions, SimilarOptions

MAX_NUMBER = 2**53 - 1  # what every JSON parser holds exactly

# Only an id will do here. `remove` would also take a key or a folder.
Id = Annotated[str, Path(pattern="^[0-9a-f]{16}$")]
Number = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
Picture = Annotated[UploadFile, Field(description="A picture file, sent with a file name. Never a URL.")]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Limited(Fields):
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)


class _Search(_Limited):
    name: str | None = Field(None, description="Comes back as `query`. By default the upload's file name.")
    collections: list[str] = Field([], description="Search only here. Repeat the field for several.")

    def _common(self, file_name: str | None) -> dict[str, Any]:
        return {"name": self.name or file_name, "limit": self.limit, "collections": self.collections or None}


class QueryFields(_Search):
    effort: Effort | None = Field(None, description="`thorough`, the default, tries harder on a miss.")
    method: Method = Field("verified", description="`paper` gives a ranking with no verdicts.")
    related: bool = Field(False, description="Also list pictures that only share a part.")

    def options(self, file_name: str | None = None) -> QueryOptions:
        common = self._common(file_name)
        return QueryOptions(effort=self.effort, method=self.method, related=self.related, **common)


class SimilarFields(_Search):
    method: SimilarMethod = "fused"

    def options(self, file_name: str | None = None) -> SimilarOptions:
        return SimilarOptions(method=self.method, **self._common(file_name))


class Upload(Fields):
    image: Picture


class QueryUpload(QueryFields, Upload):
    pass


class SimilarUpload(SimilarFields, Upload):
    pass


class CompareUpload(Upload):
    other: Picture


class AddUpload(Upload):
    key: str | None = Field(None, description="Your own name for the picture. By default its SHA-256.")
    collection: str = DEFAULT_COLLECTION
    metadata: str | None = Field(None, description="A JSON object, which comes back with every match.")
    replace: bool = Field(False, description="Allow other bytes under a key that is in use.")


class Removal(Fields):
    target: str = Field(min_length=1, description="A key, an id, or an indexed file or folder.")
    collection: str | None = None


class EntriesPage(_Limited):
    collection: str | None = None
    after: str = Field("", pattern="^([0-9a-f]{16})?$", description="The last id of the page before.")


class OffsetPage(_Limited):
    offset: Number = 0


class GroupsPage(OffsetPage):
    collection: str | None = None


class PairsPage(_Limited):
    after: Number = Field(0, description="Only higher sequence numbers. Pass the last one seen to resume.")
    before: Number | None = Field(None, description="Only lower sequence numbers.")
    newest: bool = Field(False, description="Start from the newest pair, and go backwards.")
