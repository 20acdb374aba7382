//! `snnx eval` and `train.start`.

use crate::data::{EVENTS, files};
use crate::sandbox::{Sandbox, column, distance, numbers, read_table, texts};

/// One input spike at 2 ms reaches one neuron after 2.5 ms, and its spike reaches two outputs.
const CHAIN: [&str; 7] = [
    "dataset={test=false,classes=2,train=[{label=0,spikes=[[2,0]]},{label=1,spikes=[]}]}",
    "population.hidden={size=1,neuron={model='adlif',a=0,b=0,refractory=inf},activity=false}",
    "projection.feed={weight=9,delay=2.5,learn=[]}",
    "projection.loop=false",
    "projection.read={weight=[[1,-2]],learn=[]}",
    "train.epochs=1",
    "simulation.duration=30",
];

#[test]
fn a_stored_run_scores_its_test_split_as_it_did_in_training() {
    let sandbox = Sandbox::new();
    for clock in ["simulation.dt=0.5", "simulation.dt=false"] {
        // Delays of 0, 2.5 and `max_delay`.
        let results =
            sandbox.run("x.toml", &[clock, "projection.feed={delay_kind='axonal',delay=[0,2.5,8],learn=['weight']}"]);
        sandbox.succeed(&["eval", results.run_file("").to_str().unwrap(), "--out", "again"]);
        assert_eq!(
            std::fs::read(sandbox.path("again/predictions.parquet")).unwrap(),
            results.bytes("predictions.parquet")
        );
        let folder = results.run_file("");
        sandbox.fail(&["eval", folder.to_str().unwrap(), "--out", folder.to_str().unwrap()], 2, &["never overwritten"]);
    }
    sandbox.fail(&["eval", "."], 2, &["no run's folder"]);
}

#[test]
fn other_data_need_neither_labels_nor_the_training_files() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", EVENTS);
    sandbox.succeed(&["run", "x.toml", &files("'train.csv'")]);
    let expected = read_table(sandbox.results("results/x").run_file("predictions.parquet"));
    std::fs::remove_file(sandbox.path("train.csv")).unwrap();
    sandbox.write("new.csv", "sample,time,channel\nmonday,0.002,1\nmonday,0.012,2\n");
    sandbox.fail(&["eval", "results/x", "new.csv"], 2, &["new.csv", "another unit"]);
    assert!(
        !sandbox
            .succeed(&["eval", "results/x", "new.csv", "--time-unit", "s", "--out", "o"])
            .stdout
            .contains("accuracy")
    );
    let found = read_table(sandbox.path("o/predictions.parquet"));
    assert_eq!(
        (texts(&found, "sample"), column(&found, "score.2")[0]),
        (vec!["monday".into()], column(&expected, "score.2")[1])
    );
    assert!(
        column(&found, "label")[0].is_nan()
            && texts(&found, "prediction_name")[0] == texts(&expected, "prediction_name")[1]
    );
    sandbox.write("wide.csv", "sample,time,channel\n0,5,3\n");
    sandbox.fail(&["eval", "results/x", "wide.csv"], 2, &["wide.csv", "line 2", "from 0 to 2"]);
}

#[test]
fn values_may_come_as_their_spikes_and_patterns_without_their_targets() {
    let sandbox = Sandbox::new();
    let scores = |run: &str, file: &str, head: &str| {
        sandbox.succeed(&["eval", run, file, "--out", "o"]);
        column(&read_table(sandbox.path("o/predictions.parquet")), head)
    };
    sandbox.write("values.csv", "a,b,label\n0.1,0.9,0\n0.8,0.3,1\n");
    let settings = [&files("'values.csv'")[..], "dataset.encoding.kind=latency"];
    sandbox.succeed(&[&["run", "x.toml"], &settings[..]].concat());
    sandbox.succeed(&[&["data", "convert", "x.toml", "spikes.csv"], &settings[..]].concat());
    assert_eq!(scores("results/x", "spikes.csv", "score.1"), scores("results/x", "values.csv", "score.1"));

    sandbox.write("both.csv", "input.0,input.1,output.0\n0,1,1\n1,1,0\n");
    sandbox.write("inputs.csv", "input.1,input.0\n1,0\n1,1\n");
    std::fs::copy(crate::experiments::shipped("xor.toml"), sandbox.path("xor.toml")).unwrap();
    sandbox.succeed(&[
        "run",
        "xor.toml",
        &files("'both.csv'"),
        "sweep=false",
        "variant=false",
        "train.rule=bptt",
        "train.epochs=1",
    ]);
    assert_eq!(scores("results/xor", "inputs.csv", "output.0"), scores("results/xor", "both.csv", "output.0"));
}

#[test]
fn a_tensor_that_is_set_takes_the_place_of_the_trained_one() {
    let sandbox = Sandbox::new();
    sandbox.succeed(&["run", "x.toml"]);
    sandbox.succeed(&["eval", "results/x", "projection.read.weight=0", "--out", "o"]);
    assert!(column(&read_table(sandbox.path("o/predictions.parquet")), "score.0").iter().all(|&score| score == 0.0));
}

#[test]
fn recorded_states_follow_the_closed_form_on_both_clocks() {
    let sandbox = Sandbox::new();
    let response = |since: f64| if since > 0.0 { ((-since / 20.0).exp() - (-since / 5.0).exp()) / 3.0 } else { 0.0 };
    for (clock, tolerance) in [("simulation.dt=0.5", 1e-5), ("simulation.dt=false", 1e-10)] {
        let run = sandbox.run("x.toml", &[&CHAIN[..], &[clock]].concat()).out;
        let run = run.to_str().unwrap();
        sandbox.succeed(&["eval", run, "--record", "hidden.spikes,output.V,hidden.I", "--every", "0.5", "--out", "o"]);
        let spikes = read_table(sandbox.path("o/hidden.spikes.parquet"));
        let (spike, traced) = (column(&spikes, "time")[0], sandbox.trace("x.toml", &[&CHAIN[..], &[clock]].concat()));
        assert_eq!((vec![spike], column(&spikes, "sample")), (numbers(&traced["spikes"][0]["hidden"]), vec![0.0, 1.0]));
        let [voltages, currents] = ["o/output.V.npy", "o/hidden.I.npy"].map(|name| sandbox.read_array(name));
        assert_eq!(voltages.shape(), [2, 60, 2]);
        for (row, time) in (0..60).map(|row| (row, 0.5 * row as f64)) {
            assert!(
                (voltages[[0, row, 1]] + 2.0 * response(time - spike)).abs() < tolerance
                    && voltages[[1, row, 0]] == 0.0
            );
            let current = if time > 4.5 { 9.0 * ((4.5 - time) / 5.0).exp() } else { 0.0 };
            assert!((currents[[0, row, 0]] - current).abs() < tolerance, "{clock} at {time}");
        }
        sandbox.fail(&["eval", run, "--record", "hidden.v"], 2, &["did you mean `hidden.V`"]);
    }
}

#[test]
fn a_time_constant_of_one_step_decays_by_e_in_each_and_a_long_silence_stays() {
    let sandbox = Sandbox::new();
    let quick = [
        "dataset.train=[{label=0,spikes=[[2,0],[302,0]]}]",
        "simulation={duration=320,dt=1}",
        "population.hidden={neuron={model='lif',tau_mem=1},synapse.tau=0.01}",
        "projection.feed.delay=0",
    ];
    let run = sandbox.run("x.toml", &[&CHAIN[..], &quick].concat()).out;
    sandbox.succeed(&["eval", run.to_str().unwrap(), "--record", "hidden.V", "--out", "o"]);
    let voltages = sandbox.read_array("o/hidden.V.npy");
    assert!((voltages[[0, 5, 0]] / voltages[[0, 4, 0]] - (-1f64).exp()).abs() < 1e-6);
    assert!(voltages[[0, 302, 0]] < 1e-30 && voltages[[0, 304, 0]] == voltages[[0, 4, 0]]);
}

#[test]
fn a_rate_networks_activations_are_recorded_by_tick() {
    let sandbox = crate::rate::sandbox();
    let still = ["train.epochs=1", "optimizer.weight.rate=0", "optimizer.model.rate=0"];
    sandbox.succeed(&[
        "eval",
        sandbox.run("r.toml", &still).out.to_str().unwrap(),
        "--record",
        "hidden.activation",
        "--out",
        "o",
    ]);
    let (found, traced) = (sandbox.read_array("o/hidden.activation.npy"), sandbox.trace("r.toml", &[]));
    let second = Vec::from_iter((0..found.shape()[1]).map(|tick| found[[0, tick, 1]]));
    assert!(distance(&second, &numbers(&traced["activations"][0]["hidden"][1])) < 1e-5);
}

#[test]
fn a_run_can_start_from_another() {
    let sandbox = Sandbox::new();
    let [first, other] = ["seed=1", "seed=2"].map(|seed| sandbox.run("x.toml", &[seed]));
    let [start, other_start] = [&first, &other].map(|own| format!("train.start='{}'", own.run_file("").display()));
    let still = [&start[..], "seed=3", "optimizer.weight.rate=0", "optimizer.delay.rate=0"];
    assert_eq!(sandbox.run("x.toml", &still).tensors("best"), first.tensors("best"));
    assert_ne!(sandbox.name("x.toml", &[&start]), sandbox.name("x.toml", &[&other_start]));
    sandbox.fail(&["check", "x.toml", &start, "population.hidden.size=7"], 2, &["`feed.weight` is 3 x 19", "3 x 7"]);
    sandbox.fail(&["check", "x.toml", &start, "projection.feed={max_delay=1,delay=0}"], 2, &["`feed.delay`", "0 to 1"]);
    let renamed = [&start[..], "projection.read=false", "projection.anew={from='hidden',to='output',weight=0.1}"];
    assert!(
        sandbox
            .succeed(&[&["check", "x.toml"], &renamed[..]].concat())
            .stderr
            .contains("`anew.weight` is not in `train.start`")
    );
    std::fs::write(first.run_file("best.safetensors"), &first.bytes("best.safetensors")[1..]).unwrap();
    sandbox.fail(&["check", "x.toml", &start], 2, &["best.safetensors"]);
    sandbox.fail(&["eval", first.out.to_str().unwrap()], 2, &["best.safetensors"]);
}

#[test]
fn a_set_tensor_replaces_the_trained_one_unless_its_file_has_only_moved() {
    let sandbox = Sandbox::new();
    sandbox.write_array("first.npy", &[1, 2], vec![1.0, -2.0]);
    let learning = ["projection.read={weight={file='first.npy'},learn=['weight']}", "optimizer.weight.rate=0.1"];
    let run = sandbox.run("x.toml", &[&CHAIN[..], &learning].concat()).out;
    let scores = |more: &[&str]| {
        sandbox.succeed(&[&["eval", run.to_str().unwrap(), "--out", "o"], more].concat());
        column(&read_table(sandbox.path("o/predictions.parquet")), "score.0")
    };
    let trained = scores(&[]);
    let from = |name| format!("projection.read={{weight.file={:?}}}", sandbox.path(name));
    assert_ne!(scores(&[&from("first.npy")]), trained);
    std::fs::rename(sandbox.path("first.npy"), sandbox.path("moved.npy")).unwrap();
    assert_eq!(scores(&[&from("moved.npy")]), trained);
    assert_ne!(scores(&["projection.read.weight=0.5"]), trained);
}

#[test]
fn names_that_are_one_number_stay_apart_as_samples_and_together_as_labels() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", "sample,time,channel,label\n007,2,0,3\n7,3,1,3.0\n8,4,2,other\n");
    let results = sandbox.run("x.toml", &[&files("'train.csv'")]);
    let found = read_table(results.run_file("predictions.parquet"));
    assert_eq!(texts(&found, "sample"), ["007", "7", "8"]);
    assert_eq!((column(&found, "label"), &texts(&found, "label_name")[2][..]), (vec![0.0, 0.0, 1.0], "other"));
}
