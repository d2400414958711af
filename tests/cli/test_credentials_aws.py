"""Where AWS's credentials are found, and in which order."""

import json
from contextlib import closing

import pytest

from servers.identity.aws import Aws, secret_of
from servers.identity.double import Reply
from support.identity import Store

ARN = "arn:aws:iam::123456789012:role/"


@pytest.fixture
def aws(inlet):
    with closing(Aws()) as double:
        del inlet.env["AWS_CONFIG_FILE"], inlet.env["AWS_SHARED_CREDENTIALS_FILE"]
        inlet.env["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = double.url
        yield Store(inlet, double, "s3://bucket")


def key_of(name, prefix=""):
    return {f"{prefix}access_key_id": name, f"{prefix}secret_access_key": secret_of(name)}


def variables_of(name):
    return {variable.upper(): value for variable, value in key_of(name, "aws_").items()}


def write_profiles(aws, file="config", **profiles):
    lines = []
    for name, settings in profiles.items():
        lines.append(f"[profile {name}]" if file == "config" and name != "default" else f"[{name}]")
        lines += [f"{key} = {value}" for key, value in settings.items()]
    aws.write(f"home/.aws/{file}", "\n".join(lines))


def allow_machine(aws):
    del aws.env["INLET_MACHINE_IDENTITY"], aws.env["AWS_EC2_METADATA_DISABLED"]


def test_each_place_beats_the_ones_after_it(aws):
    allow_machine(aws)
    assert aws.reader() == "instance"
    aws.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = aws.double.url + "/container"
    aws.env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = aws.write("proof", aws.double.container_authorization)
    assert aws.reader() == "container"
    write_profiles(aws, default=key_of("config", "aws_"))
    assert aws.reader() == "config"
    write_profiles(aws, "credentials", default=key_of("credentials", "aws_"), other=key_of("other", "aws_"))
    assert aws.reader() == "credentials"
    aws.env["AWS_PROFILE"] = "other"
    assert aws.reader() == "other"
    aws.env["AWS_WEB_IDENTITY_TOKEN_FILE"] = aws.write("jwt", aws.double.web_identity + "\n")
    aws.env["AWS_ROLE_ARN"] = ARN + "pod"
    assert aws.reader() == "web>pod"
    session = aws.double.session("session")
    aws.env |= variables_of(session["AccessKeyId"]) | {"AWS_SESSION_TOKEN": session["SessionToken"]}
    assert aws.reader() == "session"
    assert aws.reader(profile="default") == "credentials"
    assert aws.reader(**key_of("named")) == "named"
    aws.double.is_public = True
    assert aws.reader(anonymous="true") == "nobody"


def test_roles_are_assumed_in_a_chain(aws):
    allow_machine(aws)
    aws.double.region = aws.env["AWS_REGION"] = "eu-west-1"
    aws.env |= variables_of("variables")
    write_profiles(
        aws,
        first={"role_arn": ARN + "a", "source_profile": "first", **key_of("alice", "aws_")},
        base=key_of("bob", "aws_"),
        second={"role_arn": ARN + "b", "source_profile": "base"},
        third={"role_arn": ARN + "c", "source_profile": "second", "duration_seconds": 900},
        machine={"role_arn": ARN + "d", "credential_source": "Ec2InstanceMetadata"},
        web={"role_arn": ARN + "e", "web_identity_token_file": aws.write("jwt", aws.double.web_identity)},
    )
    readers = [aws.reader(profile=name) for name in ("first", "third", "machine", "web")]
    assert readers == ["alice>a", "bob>b>c", "instance>d", "web>e"]
    assert [call.form["RoleArn"] for call in aws.double.calls if "DurationSeconds" in call.form] == [
        ARN + "c"
    ]
    aws.double.external_id = "a&b"
    assert aws.reader(role_arn=ARN + "f", external_id="a&b") == "variables>f"
    assert f"cannot assume the role '{ARN}f': AccessDenied" in aws.refusal(role_arn=ARN + "f")


def test_a_profile_gives_the_region_and_the_endpoint(aws, inlet):
    aws.double.region = "ap-south-1"
    write_profiles(
        aws, default={"region": "ap-south-1", "endpoint_url": aws.double.url, **key_of("me", "aws_")}
    )
    assert inlet("cat", "s3://bucket/who.csv").json == {"who": "me"}


def test_programs_give_keys(aws):
    aws.write("a key.json", json.dumps({"Version": 1, **aws.double.session("program")}))
    aws.install("aws", 'echo "$*" >arguments; cat "a key.json"')
    write_profiles(aws, process={"credential_process": "cat 'a key.json'"}, sso={"sso_session": "corp"})
    assert aws.reader(profile="process") == aws.reader(profile="sso") == "program"
    arguments = (aws.inlet.folder / "arguments").read_text()
    assert arguments == "configure export-credentials --profile=sso --format=process\n"


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"aws_access_key_id": "half"}, "only half of an AWS key"),
        ({"role_arn": ARN + "a", "source_profile": "default"}, "leads back to it"),
        ({"role_arn": ARN + "a", "source_profile": "gone"}, "profile 'gone' does not exist"),
        ({"role_arn": ARN + "a"}, "does not say who assumes its role"),
        ({"role_arn": ARN + "a", "mfa_serial": "1"}, "has mfa_serial"),
        ({"role_arn": ARN + "a", "web_identity_token_file": "gone"}, "'gone': No such file"),
        ({"credential_process": "echo locked >&2; false"}, "it failed: locked"),
        ({"credential_process": "echo '{\"SecretAccessKey\": hunter2'"}, "is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_profile_is_named_and_not_passed_over(aws, profile, message):
    allow_machine(aws)
    write_profiles(aws, default=profile)
    error = aws.refusal()
    assert message in error
    assert "hunter2" not in error
    assert not aws.double.calls


def test_the_error_lists_what_was_tried(aws):
    error = aws.refusal()
    for part in (
        "AWS_ACCESS_KEY_ID: not set",
        "profile 'default'",
        "container's role",
        "METADATA_DISABLED is true",
    ):
        assert part in error
    del aws.env["AWS_EC2_METADATA_DISABLED"]
    assert "INLET_MACHINE_IDENTITY is off" in aws.refusal()
    assert not aws.double.calls
    del aws.env["INLET_MACHINE_IDENTITY"]
    aws.double.faults["/latest/meta-data"] = [Reply(404)]
    assert "instance's role: cannot get credentials: the server answered with status 404" in aws.refusal()


def test_the_machine_is_asked_again_and_never_through_a_proxy(aws):
    allow_machine(aws)
    aws.double.faults["/latest/api"] = [Reply(503)]
    with closing(Aws()) as proxy:
        aws.env |= {"http_proxy": proxy.url, "no_proxy": "localhost"}
        assert aws.reader(endpoint=aws.double.url.replace("127.0.0.1", "localhost")) == "instance"
        assert not proxy.calls


def test_secrets_that_a_server_repeats_are_hidden(aws):
    token = aws.write("jwt", "not.the.expected.token")
    assert "Cannot read ***" in aws.refusal(role_arn=ARN + "a", web_identity_token_file=token)
    session = aws.double.session("session")
    aws.env |= variables_of(session["AccessKeyId"]) | {"AWS_SESSION_TOKEN": session["SessionToken"]}
    aws.env["AWS_SECRET_ACCESS_KEY"] = "mistyped"
    assert "x-amz-security-token:***" in aws.refusal(role_arn=ARN + "a")


def test_only_the_allowed_hosts_are_called(aws):
    aws.env["INLET_CLOUD_HOSTS"] = "localhost"
    assert "is not in INLET_CLOUD_HOSTS" in aws.refusal(**key_of("me"))
    assert not aws.double.calls


@pytest.mark.parametrize("lifetime", [1, 3600])
def test_a_long_run_renews_its_session(aws, lifetime):
    aws.outlasts_its_tokens(lifetime=lifetime, role_arn=ARN + "a", **key_of("me"))


def test_minio_gives_a_session_and_takes_its_signatures(inlet, minio_server):
    bucket = minio_server.create_bucket("assumed")
    name = "a b+é=$&~.csv"
    url = bucket.full_url(name, role_arn=ARN + "any", role_session_name="test")
    inlet("copy", "-", url, stdin="id\n1\n")
    assert bucket.get(name) == b"id\n1\n"
    wrong = bucket.full_url(name, role_arn=ARN + "any", secret_access_key="mistyped")
    assert "cannot assume the role" in inlet("cat", wrong, status=1).stderr
