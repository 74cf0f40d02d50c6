from fastapi import APIRouter

from foldstack.schemas.jobs import Job, JobPage, JobStatus
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App, NameInQuery, PageQuery, Wait

router = APIRouter(tags=["jobs"])


@router.get("/jobs")
def list_jobs(
    page: PageQuery, app: App, status: JobStatus | None = None, model: NameInQuery = None
) -> JobPage:
    """List the jobs, newest first. `model` is a model's name, without a version."""
    return app.store.jobs.page(page.limit, page.cursor, status, model)


@router.get("/jobs/{id}")
@Policy(quiet=True)
async def get_job(id: str, app: App, wait: Wait = 0) -> Job:
    return await app.awaited(await app.jobs.current(id, will_wait=wait > 0), wait)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, app: App) -> Job:
    """Stop a queued or running job. The status is 409 if it has already succeeded or failed."""
    return app.store.jobs.cancel(id)


@router.delete("/jobs/{id}", status_code=204)
def delete_job(id: str, app: App) -> None:
    """Delete a job and free its idempotency key. Its model and report are kept.

    The status is 409 until the job has ended.
    """
    app.store.jobs.delete(id)
