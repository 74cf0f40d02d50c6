"""The client's methods for aliases and their challengers."""

from collections.abc import Callable

from foldstack.client import jobs
from foldstack.client.calling import Calling, Reference, parsed, reference_to
from foldstack.client.connection import Connection
from foldstack.client.wire import alias_path, given, path_to
from foldstack.errors import Conflict, InvalidInput
from foldstack.interface.progress import ProgressLine
from foldstack.schemas import models
from foldstack.schemas.aliases import Alias, AliasList, Challenge, Retraining
from foldstack.schemas.jobs import Job


class Releasing(Calling):
    def alias(
        self,
        model: Reference,
        alias: str,
        *,
        challenger: int | Reference | None = None,
        share: float = 0,
        expected_version: int | None = None,
        reason: str | None = None,
    ) -> models.Model:
        """Point an alias at a version, and return that version. No request fails meanwhile.

        Args:
            model: The version.
            alias: Such as "production".
            challenger: Another version, or its number, to compare with it. Without one, any
                challenge ends.
            share: The share of the rows that the challenger answers. With 0 it is a shadow.
            expected_version: Raise `Conflict` unless the alias now points to this version.
            reason: Why, for the history.

        Example:
            >>> client.alias("leavers:1", "production").aliases
            ['production']
            >>> client.alias("leavers:1", "production", challenger=2).challenger
            Challenger(version=2, share=0.0)
        """
        name, version = self._resolved(model)
        fields = given(version=version, expected_version=expected_version, reason=reason)
        if challenger is not None:
            if isinstance(challenger, int) or str(challenger).isdigit():
                challenger = f"{name}:{challenger}"
            own, number = self._resolved(challenger)
            if own != name:
                raise InvalidInput(f"The challenger must be a version of {name}, and not of {own}.")
            fields["challenger"] = {"version": number, "share": share}
        elif share:
            raise InvalidInput("A share is for a challenger, so name one.")
        path = path_to("models", name, "aliases", alias)
        return parsed(models.Model, self.connection.call("PUT", path, json=fields))

    def aliases(self, name: str) -> list[Alias]:
        """List a model's aliases, each with its version and any challenger.

        Args:
            name: The model's name, or "churn@production" for that alias alone.

        Example:
            >>> [each.alias for each in client.aliases("leavers")]
            ['production']
        """
        if "@" in name:
            return [parsed(Alias, self.connection.get(alias_path(name)))]
        return parsed(AliasList, self.connection.get(path_to("models", name, "aliases"))).items

    def challenge(self, alias: str) -> Challenge:
        """Compare an alias's challenger with its champion. You may look as often as you like.

        Args:
            alias: Such as "churn@production".

        Example:
            >>> client.challenge("leavers@production").winner is None
            True
        """
        return parsed(Challenge, self.connection.get(f"{alias_path(alias)}/challenge"))

    def promote(
        self,
        alias: str,
        *,
        expected_version: int | None = None,
        expected_challenger: int | None = None,
        reason: str | None = None,
    ) -> models.Model:
        """Make an alias's challenger its version, and return that version.

        Args:
            alias: Such as "churn@production".
            expected_version, expected_challenger: Raise `Conflict` unless the alias has these.
            reason: Why, for the history.

        Example:
            >>> client.promote("leavers@production", expected_version=1).id
            'leavers:2'
        """
        query = given(expected_version=expected_version, expected_challenger=expected_challenger)
        path, query = f"{alias_path(alias)}/promote", query | given(reason=reason)
        return parsed(models.Model, self.connection.call("POST", path, params=query))

    def rollback(
        self, alias: str, *, expected_version: int | None = None, reason: str | None = None
    ) -> models.Model:
        """Move an alias back to where it was before, and return that version.

        Args:
            alias: Such as "churn@production".
            expected_version: Raise `Conflict` unless the alias now points to this version.
            reason: Why, for the history.

        Example:
            >>> client.rollback("leavers@production").id
            'leavers:1'
        """
        path = f"{alias_path(alias)}/rollback"
        query = given(expected_version=expected_version, reason=reason)
        return parsed(models.Model, self.connection.call("POST", path, params=query))

    def retrain(self, alias: str, *, progress: bool = True) -> Retraining:
        """Refit an alias's version with the new labelled rows, and enter that as its challenger.

        Args:
            alias: Such as "churn@production".
            progress: As in `foldstack.train`.

        Returns:
            Its `outcome` and `summary`, and the ended `job` if there was anything to do.

        Example:
            >>> client.retrain("leavers@production").job.model_id
            'leavers:3'
            >>> client.retrain("leavers@production").outcome
            'nothing_new'
        """
        with ProgressLine(progress) as line:
            return retrained(self.connection, alias, line.show)

    def _resolved(self, model: Reference) -> tuple[str, int]:
        found = self.connection.get(path_to("models", reference_to(model)))
        return found["name"], found["version"]


def retrained(service: Connection, alias: str, show: Callable[[float, str], None]) -> Retraining:
    reply = service.call("POST", f"{alias_path(alias)}/retrain")
    if not reply["job"]:
        return parsed(Retraining, reply)
    jobs.outcome(service, reply["job"], show)
    job = parsed(Job, service.get(path_to("jobs", reply["job"]["id"])))
    summary = f"{reply['summary']} {job.warnings[0].message}"
    if service.get(alias_path(alias))["challenger"] != {"version": _version(job), "share": 0}:
        raise Conflict(f"{alias} was changed meanwhile, so {job.model_id} is not its challenger.")
    return Retraining(outcome=reply["outcome"], summary=summary, job=job)


def _version(job: Job) -> int | None:
    return models.Reference.parse(job.model_id or "").version
