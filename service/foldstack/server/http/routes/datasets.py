from fastapi import APIRouter, Request, Response

from foldstack.schemas.datasets import Dataset, DatasetPage, ReadOptions
from foldstack.server import operations
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App, PageQuery, file_reply, streamed

router = APIRouter(tags=["datasets"])


@router.post("/datasets", status_code=201, openapi_extra=documented(ReadOptions))
@Policy(takes_uploads=True, lane="heavy")
async def create_dataset(request: Request, app: App) -> Dataset:
    """Store a table, and see how it was read."""
    async with file_form(request, ReadOptions) as (_, upload):
        return await in_lane(lambda: operations.datasets.create_dataset(app.store, upload))


@router.get("/datasets")
def list_datasets(page: PageQuery, app: App) -> DatasetPage:
    return app.store.datasets.page(page.limit, page.cursor)


@router.get("/datasets/{id}")
def get_dataset(id: str, app: App) -> Dataset:
    return app.store.datasets.get(id)[0]


@router.get("/datasets/{id}/file", **file_reply("text/csv", "The table.", of_a_model=False))
@Policy(lane="heavy")
async def get_dataset_file(id: str, app: App) -> Response:
    """Download the table as CSV, with numbers and dates in standard form."""
    return streamed(
        await in_lane(lambda: operations.datasets.dataset_csv(app.store, id)), "text/csv", {}
    )


@router.delete("/datasets/{id}", status_code=204)
def delete_dataset(id: str, app: App) -> None:
    """Delete a data set. Its models keep predicting, but can no longer be retrained on it.

    The status is 409 while a job uses it.
    """
    app.store.datasets.delete(id)
