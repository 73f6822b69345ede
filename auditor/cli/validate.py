from auditor.cli import options
from auditor.cli.output import finish
from auditor.model.result import Result

EXAMPLES = (
    "auditor validate examples/atlas.yaml",
    "auditor validate compose.yaml compose.prod.yaml --env-file prod.env",
    "helm template ./chart | auditor validate - --fail-on warning",
)


def command(
    files: options.Files,
    dialect: options.DialectName = None,
    env_file: options.EnvFiles = None,
    profile: options.Profiles = None,
    project_name: options.ProjectName = None,
    fail_on: options.FailOn = "error",
    format: options.ReviewFormat = "table",
    output: options.Output = None,
) -> None:
    """Read declarations as their deployer will, and show budgets and findings.

    Touches no engine, so it says nothing about what is enforced.
    """

    def job() -> Result:
        from auditor.jobs.validate import validate

        reading = options.reading(dialect, env_file, profile, project_name)
        return validate(files, reading, fail_on_warning=fail_on == "warning")

    finish(job, format, output, [*files, *(env_file or ())])
