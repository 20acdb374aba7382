//! `--set`, the ways to write one setting, and run names.

use crate::sandbox::{EXPERIMENT, Sandbox, numbers};

/// Checks that `overrides` make the same run as editing the file does.
#[track_caller]
fn same_as_edit(overrides: &[&str], old: &str, new: &str) {
    let sandbox = Sandbox::new();
    assert!(EXPERIMENT.contains(old));
    sandbox.write("edited.toml", EXPERIMENT.replacen(old, new, 1));
    assert_eq!(sandbox.name("x.toml", overrides), sandbox.name("edited.toml", &[]));
    assert_ne!(sandbox.name("x.toml", overrides), sandbox.name("x.toml", &[]));
}

#[test]
fn tables_merge() {
    same_as_edit(&["population.hidden.neuron={threshold=2}"], "tau_mem = 10", "tau_mem = 10, threshold = 2");
    same_as_edit(
        &["population.hidden.neuron={model='lif',threshold=2}"],
        "tau_mem = 10",
        "tau_mem = 10, threshold = 2",
    );
    same_as_edit(&["optimizer.weight={kind='adam',rate=1}"], "rate = 0.05", "rate = 1");
    same_as_edit(&["train.epochs=7", "train.epochs=9"], "epochs = 3", "epochs = 9");
}

#[test]
fn a_new_kind_or_model_starts_its_table_afresh() {
    let old = "rate = 0.05\nschedule = { kind = \"cosine\" }";
    same_as_edit(&["optimizer.weight.momentum=0.5", "optimizer.weight.kind=sgd"], old, "kind = 'sgd'\nmomentum = 0.5");
    let sandbox = Sandbox::new();
    let changed =
        ["population.output.neuron.tau_mem=7", "population.output.neuron.model=lif", "loss={kind='delta-mse',delta=2}"];
    assert!(sandbox.succeed(&[&["check", "x.toml"], &changed[..]].concat()).stdout.contains("lif (tau_mem 7 ms"));
}

#[test]
fn a_value_or_validation_is_replaced_whole() {
    same_as_edit(&["projection.feed.weight={min=1,max=2}"], "mean = 2.5, sd = 1.5", "min = 1, max = 2");
    let in_steps =
        ["projection.feed.weight={mean=1,sd=1}", "projection.feed.weight={min=1}", "projection.feed.weight.max=2"];
    same_as_edit(&in_steps, "mean = 2.5, sd = 1.5", "min = 1, max = 2");
    let sandbox = Sandbox::new();
    sandbox.fail(&["check", "x.toml", "projection.feed.weight.mean=1"], 2, &["replaces it whole"]);
    sandbox.write("y.toml", EXPERIMENT.replacen("[dataset]", "[dataset]\nvalidation = { speakers = [1] }", 1));
    assert!(
        sandbox
            .succeed(&["check", "y.toml", "dataset.validation.fraction=0.3"])
            .stdout
            .contains("6 train, 3 validation")
    );
}

#[test]
fn false_unsets_a_key_or_a_table() {
    same_as_edit(&["simulation.dt=false"], "dt = 0.5", "");
    same_as_edit(&["optimizer.weight=false", "optimizer.weight.rate=0.05"], "schedule = { kind = \"cosine\" }", "");
    same_as_edit(&["population.hidden.activity=false"], "activity = { target = 2, strength = 1e-4 }", "");
    assert!(!Sandbox::new().succeed(&["check", "x.toml", "projection.loop=false"]).stdout.contains("loop"));
}

#[test]
fn spelling_titles_and_defaults_change_no_name() {
    let sandbox = Sandbox::new();
    let name = sandbox.name("x.toml", &[]);
    for same in [
        "title=other",
        "loss.gain=5.0",
        "train.epochs=3.0",
        "\"loss.gain\"=5",
        "train.slope_floor=0.005",
        "dataset.channels=3",
        "plugins=[]",
    ] {
        assert_eq!(sandbox.name("x.toml", &[same]), name, "{same}");
    }
    sandbox.write(
        "windows.toml",
        format!("\u{feff}\"loss.gain\" = 5\n{}", EXPERIMENT.replace("gain = 5", "")).replace('\n', "\r\n"),
    );
    assert_eq!(sandbox.name("windows.toml", &[]), name);
    for different in [
        "seed=2",
        "dataset.channels=4",
        "population.hidden.activity.strength=5e-11",
        "augmentation.blend={}",
        "dataset.test=false",
    ] {
        assert_ne!(sandbox.name("x.toml", &[different]), name, "{different}");
    }
}

#[test]
fn the_resolved_file_is_the_same_run() {
    let sandbox = Sandbox::new();
    let own = [
        "projection.read.optimizer.weight={schedule=false,epsilon=1e-6}",
        "dataset.validation.fraction=0.3",
        "augmentation.blend={}",
    ];
    let first = sandbox.run("x.toml", &[&own[..], &["population.hidden.neuron.refractory=inf"]].concat());
    let again = sandbox.run(first.run_file("experiment.toml").to_str().unwrap(), &[]);
    assert_eq!(first.run_file("").file_name(), again.run_file("").file_name());
    assert_eq!(first.bytes("last.safetensors"), again.bytes("last.safetensors"));
}

#[test]
fn a_projection_overrides_the_optimizer_for_itself_alone() {
    let sandbox = Sandbox::new();
    let still = sandbox.run("x.toml", &["optimizer.weight.rate=0"]).tensors("last");
    let mixed = sandbox.run("x.toml", &["projection.feed.optimizer.weight.rate=0"]).tensors("last");
    assert!(mixed["feed.weight"] == still["feed.weight"] && mixed["read.weight"] != still["read.weight"]);
}

#[test]
fn an_npy_file_beside_the_experiment_gives_source_by_target_values() {
    let sandbox = Sandbox::new();
    let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': True, 'shape': (3, 2), }");
    let columns = [5.0f32, 0.5, 2.0, 1.0, 7.0, 3.0].map(f32::to_le_bytes);
    sandbox.write("sub/w.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), columns.as_flattened()].concat());
    sandbox.write("sub/x.toml", EXPERIMENT);
    let trace = |weight| sandbox.trace("sub/x.toml", &["population.hidden.size=2", weight]);
    let expected = trace("projection.feed.weight=[[5,1],[0.5,7],[2,3]]");
    assert!(!numbers(&expected["spikes"][0]["hidden"]).is_empty());
    assert_eq!(trace("projection.feed.weight={file='w.npy'}"), expected);

    let huge = header.replacen("(3, 2), }            ", "(2000000, 2000000), }", 1);
    sandbox.write("huge.npy", [b"\x93NUMPY\x01\x00\x76\x00", huge.as_bytes(), columns.as_flattened()].concat());
    sandbox.fail(&["check", "x.toml", "projection.feed.weight.file=huge.npy"], 2, &["huge.npy", "missing"]);
}
