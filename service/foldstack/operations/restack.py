"""Making a new version from an old one, reusing every member that stays the same."""

from dataclasses import replace

import joblib

from foldstack.contracts.jobs import TrainRequest
from foldstack.contracts.models import Model
from foldstack.errors import Conflict, InvalidInput, NotFound
from foldstack.operations.model_files import MODEL_FILE, OUT_OF_FOLD_FILE, read_manifest
from foldstack.stacking.cross_fit import FittedMember
from foldstack.stacking.recipes import StackSpec, make_member_spec, overlay
from foldstack.store import Store

_INHERITED = ("target", "positive_class", "group_column", "time_column")
_DECIDES_THE_FITS = {"scheme", "folds", "holdout_share", "final_fit"}


def inherit(request: TrainRequest, parent: Model) -> TrainRequest:
    """The request, with everything that it leaves out taken from the parent."""
    changed = [f for f in _INHERITED if getattr(request, f) not in (None, getattr(parent, f))]
    for field in changed + [f for f in ("ignore", "column_kinds") if getattr(request, f)]:
        raise InvalidInput.at(
            f"/{field}",
            f"`{field}` comes from {parent.id}. To change it, train without `from_model`.",
        )
    recipe = request.recipe if request.recipe.preset else overlay(parent.recipe, request.recipe)
    return request.model_copy(
        update={
            "from_model": parent.id,
            "name": request.name or parent.name,
            "metric": request.metric or parent.metric,
            "seed": parent.seed if request.seed is None else request.seed,
            "recipe": recipe,
        }
    )


def datasets_of(store: Store, parent: Model) -> list[str]:
    ids = [parent.dataset_id, *parent.added_dataset_ids]
    for id_ in ids:
        try:
            store.datasets.get(id_)
        except NotFound:
            message = f"{parent.id} cannot be restacked, because its data set {id_} was deleted."
            raise Conflict(message) from None
    return ids


def reusable_members(
    store: Store, parent: Model, stack_spec: StackSpec, seed: int
) -> list[FittedMember]:
    old, new = (r.model_dump(include=_DECIDES_THE_FITS) for r in (parent.recipe, stack_spec.recipe))
    if old != new or seed != parent.seed:
        return []
    _, folder = store.registry.locate(parent.id)
    read_manifest(parent.id, folder)
    stored = joblib.load(folder.fetch(MODEL_FILE))
    graphs = {member["name"]: member["graph"] for member in stored["members"]}
    out_of_fold = joblib.load(folder.fetch(OUT_OF_FOLD_FILE))
    earlier = [make_member_spec(member) for member in parent.recipe.members or []]
    reused = []
    for spec in stack_spec.members or []:
        for twin in earlier:
            if replace(spec, name=twin.name, rounds=spec.rounds or twin.rounds) == twin:
                renamed = replace(twin, name=spec.name)
                reused.append(FittedMember(renamed, graphs[twin.name], out_of_fold[twin.name]))
                break
    return reused
