//! Files to start from, and what snnx chooses where they are silent.

use crate::sandbox::Sandbox;

#[test]
fn a_new_experiment_learns_and_its_resolved_file_has_what_was_chosen() {
    let sandbox = Sandbox::new();
    sandbox.succeed(&["new", "experiment", "my \"demo\""]);
    let results = sandbox.run("my \"demo\".toml", &[]);
    assert!(results.summary("validation_accuracy") > 0.95);
    let resolved = results.run_file("experiment.toml");
    assert_eq!(sandbox.name(resolved.to_str().unwrap(), &[]), sandbox.name("my \"demo\".toml", &[]));
    sandbox.fail(&["new", "experiment", "x"], 2, &["x.toml exists already"]);
}

#[test]
fn chosen_weights_meet_the_activity_target_and_given_settings_stay() {
    let sandbox = Sandbox::new();
    let open = [
        "projection={feed.weight=false,loop.weight=false,read.weight=false}",
        "population.hidden.activity.strength=false",
        "optimizer.weight.rate=0",
        "train.epochs=1",
    ];
    for target in [2.0, 12.0] {
        let results =
            sandbox.run("x.toml", &[&open[..], &[&format!("population.hidden.activity.target={target}")]].concat());
        assert!((results.metric("train", "spikes.hidden")[0] / target - 1.0).abs() < 0.35);
        let resolved = String::from_utf8(results.bytes("experiment.toml")).unwrap();
        assert!(
            resolved.contains("gain = 5.0") && !resolved.contains("[projection.feed.optimizer.weight]"),
            "{resolved}"
        );
    }
}

#[test]
fn the_schema_and_the_completions_know_the_keys_and_the_commands() {
    let sandbox = Sandbox::new();
    let schema: serde_json::Value = serde_json::from_str(&sandbox.succeed(&["schema"]).stdout).unwrap();
    let delay = &schema["properties"]["projection"]["additionalProperties"]["properties"]["delay"];
    let model = schema.pointer(&delay["allOf"][0]["$ref"].as_str().unwrap()[1..]).unwrap();
    assert!(model["properties"]["sd"]["type"][0] == "number" && model["additionalProperties"] == false);
    assert!(sandbox.succeed(&["completions", "bash"]).stdout.contains("--delay-step"));
}
