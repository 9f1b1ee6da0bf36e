//! Configuration as in the AWS CLI, and one line for each thing that can be wrong with it.

use simulator::*;
use tokio::process::Command;

use crate::harness::*;

fn without_keys(mut command: Command) -> Command {
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    command
}

#[tokio::test(start_paused = true)]
async fn missing_credentials_and_a_missing_region_are_named() {
    let shell = Shell::new(&cluster_with(hosts(1)).0).await;
    let output = shell.finish(&mut without_keys(shell.command("status web")), b"").await;
    output.assert_error(&["no AWS credentials", "--profile"]);
    let output = shell.finish(shell.command("status web").env_remove("AWS_REGION"), b"").await;
    output.assert_error(&["no Region", "--region"]);
}

#[tokio::test(start_paused = true)]
async fn a_profile_gives_the_region_and_the_keys() {
    let shell = Shell::new(&cluster_with(hosts(1)).0).await;
    shell.save("config", "[profile ops]\nregion = us-east-1\n");
    shell.save("credentials", "[ops]\naws_access_key_id = test\naws_secret_access_key = test\n");
    let mut command = without_keys(shell.command("status web --profile ops"));
    assert!(shell.finish(command.env_remove("AWS_REGION"), b"").await.text(0).starts_with("Cluster web"));
}

#[tokio::test(start_paused = true)]
async fn a_profile_can_get_its_keys_from_a_program() {
    let shell = Shell::new(&cluster_with(hosts(1)).0).await;
    let keys = r#"{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"}"#;
    shell.save("config", format!("[profile ops]\ncredential_process = echo '{keys}'\n"));
    let mut command = without_keys(shell.command("status web --profile ops"));
    assert!(shell.finish(&mut command, b"").await.text(0).starts_with("Cluster web"));
}

#[tokio::test(start_paused = true)]
async fn a_profile_that_is_asked_for_wins_over_keys_in_the_environment() {
    let shell = Shell::new(&cluster_with(hosts(1)).0).await;
    shell.run("status web --profile typo").await.assert_error(&["profile typo does not exist"]);
    shell.save(
        "config",
        "[profile sso]\nsso_start_url = http://127.0.0.1/start\nsso_region = us-east-1\n\
         sso_account_id = 123456789012\nsso_role_name = Reader\n",
    );
    shell.run("status web --profile typo").await.assert_error(&["credentials", "typo"]);
    shell.run("status web --profile sso").await.assert_error(&["credentials", "sso/cache"]);
}

#[tokio::test(start_paused = true)]
async fn the_endpoint_option_wins_over_the_environment_and_a_dead_one_is_named() {
    let shell = Shell::new(&cluster_with(hosts(1)).0).await;
    // Bound and not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    shell.run(&format!("status web --endpoint-url {url}")).await.assert_error(&[&url, "the endpoint"]);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_is_not_here_is_named_with_the_region() {
    let shell = Shell::new(&cluster_with(hosts(1)).0).await;
    for (cluster, cause) in [
        ("shop --region eu-west-1", "cluster shop was not found in eu-west-1"),
        ("arn:aws:ecs:eu-west-1:123456789012:cluster/web", "give --region eu-west-1"),
        ("arn:aws:ecs:us-east-1:999999999999:cluster/web", "was not found in us-east-1"),
        ("arn:aws:batch:us-east-1:123456789012:compute-environment/jobs", "environment jobs was not found"),
        ("web/api", "give one cluster"),
    ] {
        shell.run(&format!("status {cluster}")).await.assert_error(&[cause]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_denied_call_is_named_and_never_read_as_a_verdict() {
    for operation in ["ListTasks", "DescribeStacks", "ListStackResources", "GetTemplate"] {
        let (sim, _) = stack_of(&attached_fleet(hosts(1))).await;
        sim.inject(Rule::deny(operation));
        let output = Shell::new(&sim).await.run("preview-delete web --stack test").await;
        output.assert_error(&["denied", operation]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_stack_does_not_pass_as_a_harmless_delete() {
    let (sim, _) = stack_of(&attached_fleet(hosts(1))).await;
    let output = Shell::new(&sim).await.run("preview-delete web --stack tset").await;
    output.assert_error(&["stack tset holds nothing", "stacks that do: test"]);
}

#[tokio::test(start_paused = true)]
async fn help_has_examples_and_completions_have_the_commands() {
    let shell = Shell::new(&crate::support::simulator()).await;
    insta::assert_snapshot!(shell.run("--help").await.text(0));
    for name in ["bash", "zsh", "fish", "powershell"] {
        assert!(shell.run(&format!("completions {name}")).await.text(0).contains("preview-delete"));
    }
}
