from fastapi import APIRouter

from foldstack.api.policies import Policy
from foldstack.api.services import App, PageQuery, Wait
from foldstack.contracts.jobs import Job, JobPage

router = APIRouter(tags=["jobs"])


@router.get("/jobs")
def list_jobs(page: PageQuery, app: App) -> JobPage:
    return app.store.jobs.page(page.limit, page.cursor)


@router.get("/jobs/{id}")
@Policy(quiet=True)
async def get_job(id: str, app: App, wait: Wait = 0) -> Job:
    return await app.awaited(await app.jobs.current(id, will_wait=wait > 0), wait)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, app: App) -> Job:
    """Stop a queued or running job. 409 if it has already succeeded or failed."""
    return app.store.jobs.cancel(id)
