"""Making a new version from an old one, reusing every member that stays the same."""

from dataclasses import dataclass, replace

from foldstack.arrays import Matrix
from foldstack.contracts.base import Notice
from foldstack.contracts.jobs import TrainRequest
from foldstack.contracts.models import Model
from foldstack.errors import InvalidInput
from foldstack.labelled.data import TrainingData
from foldstack.labelled.fingerprints import fingerprints, overlap_warnings
from foldstack.labelled.reading import new_rows, training_rows
from foldstack.labelled.roles import ColumnRoles
from foldstack.predictor.predictor import Predictor
from foldstack.stacking.cross_fit import FittedMember
from foldstack.stacking.recipes import StackSpec, make_member_spec, overlay
from foldstack.tables.table import Table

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


@dataclass
class Parent:
    predictor: Predictor
    out_of_fold: dict[str, Matrix]
    tables: list[Table]
    """The one that its members were fitted on, and then those added for its combiner."""

    def rows(self, new: Table | None) -> tuple[TrainingData, TrainingData | None, list[Notice]]:
        """The members' rows, and those that only the combiner gets."""
        model = self.predictor.model
        roles, warnings = ColumnRoles.of(model), list(model.warnings)
        rows, _ = training_rows(self.tables[0], roles)
        added = []
        for table in [*self.tables[1:], *filter(None, [new])]:
            part, of_part = new_rows(table, roles)
            added.append(part)
            warnings += of_part
        if new:
            warnings += overlap_warnings(model.id, fingerprints(rows), added[-1])
        return rows, added[0].followed_by(*added[1:]) if added else None, warnings

    def reusable_members(self, spec: StackSpec, seed: int) -> list[FittedMember]:
        model, graphs = self.predictor.model, self.predictor.stack.graphs.members
        old, new = (each.recipe.model_dump(include=_DECIDES_THE_FITS) for each in (model, spec))
        if old != new or seed != model.seed:
            return []
        earlier = [make_member_spec(member) for member in model.recipe.members or []]
        reused = []
        for member in spec.members or []:
            for twin in earlier:
                if replace(member, name=twin.name, rounds=member.rounds or twin.rounds) == twin:
                    fit = graphs[twin.name], self.out_of_fold[twin.name]
                    reused.append(FittedMember(replace(twin, name=member.name), *fit))
                    break
        return reused
