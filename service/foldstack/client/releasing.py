"""The client's methods for aliases and their challengers."""

from collections.abc import Callable

from foldstack.client import jobs
from foldstack.client.calling import Calling, Reference, parsed, reference_to
from foldstack.client.connection import Connection
from foldstack.client.wire import alias_path, given, path_to
from foldstack.errors import Conflict, InvalidInput, quoted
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
        """Point an alias at a version, and return that version. No request fails as it moves.

        Args:
            model: The version, such as "churn:3".
            alias: The name of the alias, such as "production". It is created if it is new.
            challenger: A second version, or its number, to compare with the first on live rows.
                If you give none, any present challenger is removed.
            share: The share of the rows that the challenger answers, from 0 to 1. With 0 it runs
                in shadow mode: its predictions are compared, but no caller gets them.
            expected_version: Raise `Conflict` unless the alias now points to this version.
            reason: A note for the model's history.

        Examples:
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
                raise InvalidInput(
                    f"The challenger is a version of {quoted(own)}, but it must be a version of "
                    f"{quoted(name)}."
                )
            fields["challenger"] = {"version": number, "share": share}
        elif share:
            raise InvalidInput(
                "A share of the rows was given, but no challenger. Set `challenger`."
            )
        path = path_to("models", name, "aliases", alias)
        return parsed(models.Model, self.connection.call("PUT", path, json=fields))

    def aliases(self, name: str) -> list[Alias]:
        """List a model's aliases, each with its version and any challenger.

        Args:
            name: The model's name, or a name such as "churn@production" for one alias.

        Examples:
            >>> [each.alias for each in client.aliases("leavers")]
            ['production']
        """
        if "@" in name:
            return [parsed(Alias, self.connection.get(alias_path(name)))]
        return parsed(AliasList, self.connection.get(path_to("models", name, "aliases"))).items

    def challenge(self, alias: str) -> Challenge:
        """Compare an alias's challenger with its live version, on the labelled rows so far.

        The test stays valid however often you call this.

        Args:
            alias: The model and its alias, such as "churn@production".

        Returns:
            A `summary` in words, both versions' scores, and the ID of the `winner`, which is None
            until one version is better by more than chance.

        Examples:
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
        """Point an alias at its challenger, and return that version.

        Args:
            alias: The model and its alias, such as "churn@production".
            expected_version: Raise `Conflict` unless the alias now points to this version.
            expected_challenger: Raise `Conflict` unless this version is now its challenger.
            reason: A note for the model's history.

        Examples:
            >>> client.promote("leavers@production", expected_version=1).id
            'leavers:2'
        """
        query = given(expected_version=expected_version, expected_challenger=expected_challenger)
        path, query = f"{alias_path(alias)}/promote", query | given(reason=reason)
        return parsed(models.Model, self.connection.call("POST", path, params=query))

    def rollback(
        self, alias: str, *, expected_version: int | None = None, reason: str | None = None
    ) -> models.Model:
        """Point an alias back at its previous version, and return that version.

        Args:
            alias: The model and its alias, such as "churn@production".
            expected_version: Raise `Conflict` unless the alias now points to this version.
            reason: A note for the model's history.

        Examples:
            >>> client.rollback("leavers@production").id
            'leavers:1'
        """
        path = f"{alias_path(alias)}/rollback"
        query = given(expected_version=expected_version, reason=reason)
        return parsed(models.Model, self.connection.call("POST", path, params=query))

    def retrain(self, alias: str, *, progress: bool = True) -> Retraining:
        """Retrain an alias's version with the new labelled rows, and make that the challenger.

        Args:
            alias: The model and its alias, such as "churn@production".
            progress: Whether to show progress on standard error.

        Returns:
            The `outcome` ("started", "nothing_new" or "challenger_kept"), a `summary` in words, and
            the finished `job` if a version was trained.

        Examples:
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
        raise Conflict(
            f"{job.model_id} was trained, but {alias} was changed meanwhile, so the new version "
            "did not become its challenger."
        )
    return Retraining(outcome=reply["outcome"], summary=summary, job=job)


def _version(job: Job) -> int | None:
    return models.Reference.parse(job.model_id or "").version
