"""The client's methods for versions and their aliases."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from foldstack.client.calling import Calling, Reference, parsed, reference_to, warned
from foldstack.client.wire import alias_path, given, path_to
from foldstack.schemas import models

if TYPE_CHECKING:
    from foldstack.interface.model import Model


class Registry(Calling):
    def info(self, model: Reference) -> models.Model:
        """Describe a version, with the fields of a local model's `info`.

        Args:
            model: The version.

        Example:
            >>> client.info("leavers").classes
            ['no', 'yes']
        """
        return parsed(models.Model, self.connection.get(path_to("models", reference_to(model))))

    def push(
        self,
        model: "Model | str | os.PathLike[str]",
        name: str | None = None,
        *,
        reason: str | None = None,
        include_training_rows: bool = False,
    ) -> models.Model:
        """Store a local model on the service, as the next version under its name.

        Args:
            model: A local model, or the path of a .foldstack file.
            name: By default the model's own.
            reason: Why, for the history.
            include_training_rows: As in `Model.save`.

        Example:
            >>> client.push(model, "leavers").id
            'leavers:2'
        """
        with tempfile.TemporaryDirectory() as folder:
            if isinstance(model, str | os.PathLike):
                path = Path(model)
            else:
                path = Path(folder, "model.foldstack")
                model.save(path, include_training_rows=include_training_rows)
            reply = self.connection.send_file("/models", path, None, name=name, reason=reason)
        return warned(models.Model, reply, {"other_target"})

    def pull(self, ref: Reference, *, include_training_rows: bool = False) -> "Model":
        """Fetch a version as a local model, which needs no service.

        Args:
            ref: The version.
            include_training_rows: As in `Model.save`.

        Example:
            >>> client.pull("leavers:1").info.id
            'leavers:1'
        """
        from foldstack.interface.model import read_model

        path = path_to("models", reference_to(ref), "export")
        query = {"include_training_rows": include_training_rows}
        with self.connection.download("GET", path, params=query) as (content, _):
            return read_model(content)

    def alias(self, model: Reference, alias: str, *, reason: str | None = None) -> models.Model:
        """Point an alias at a version, and return that version. No request fails meanwhile.

        Args:
            model: The version.
            alias: Such as "production".
            reason: Why, for the history.

        Example:
            >>> client.alias("leavers:1", "production").aliases
            ['production']
            >>> client.alias("leavers:2", "production", reason="Trained here").id
            'leavers:2'
        """
        version = self.info(model)
        path = path_to("models", version.name, "aliases", alias)
        fields = given(version=version.version, reason=reason)
        return parsed(models.Model, self.connection.call("PUT", path, json=fields))

    def rollback(self, alias: str, *, reason: str | None = None) -> models.Model:
        """Move an alias back to where it was before, and return that version.

        Args:
            alias: Such as "churn@production".
            reason: Why, for the history.

        Example:
            >>> client.rollback("leavers@production").id
            'leavers:1'
        """
        path, query = f"{alias_path(alias)}/rollback", given(reason=reason)
        return parsed(models.Model, self.connection.call("POST", path, params=query))
