"""The client's methods for versions."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from foldstack.client.calling import Calling, Reference, parsed, reference_to, warned
from foldstack.client.wire import path_to
from foldstack.interface.card import Card
from foldstack.schemas import models

if TYPE_CHECKING:
    from foldstack.interface.model import Model


class Registry(Calling):
    def info(self, model: Reference) -> models.Model:
        """Describe a version, with the same fields as `Model.info`.

        Args:
            model: The version, such as "churn:3" or "churn@production".

        Examples:
            >>> client.info("leavers").classes
            ['no', 'yes']
        """
        return parsed(models.Model, self.connection.get(path_to("models", reference_to(model))))

    def card(self, model: Reference) -> Card:
        """Make a version's model card, as `Model.card` does, with the history of its releases.

        Args:
            model: The version, such as "churn:3" or "churn@production".

        Examples:
            >>> "Releases" in client.card("leavers").to_html()
            True
        """
        path = path_to("models", reference_to(model), "card")
        with self.connection.download("GET", path) as (content, _):
            content.seek(0)
            return Card(content.read().decode())

    def push(
        self,
        model: "Model | str | os.PathLike[str]",
        name: str | None = None,
        *,
        reason: str | None = None,
        include_training_rows: bool = False,
    ) -> models.Model:
        """Upload a local model as the next version under its name, and return that version.

        Args:
            model: A local model, or the path of a .foldstack file.
            name: The name to store it under. The default is the name that it was trained with.
            reason: A note for the model's history.
            include_training_rows: Whether training rows may be sent too, as in `Model.save`.

        Examples:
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
        """Download a version as a local model, which needs no service.

        Args:
            ref: The version, such as "churn:3" or "churn@production".
            include_training_rows: Whether training rows may be sent too, as in `Model.save`.

        Examples:
            >>> client.pull("leavers:1").info.id
            'leavers:1'
        """
        from foldstack.interface.model import read_model

        path = path_to("models", reference_to(ref), "export")
        query = {"include_training_rows": include_training_rows}
        with self.connection.download("GET", path, params=query) as (content, _):
            return read_model(content)
