//! How training behaves.

use crate::experiments::shipped;
use crate::sandbox::{Sandbox, distance, numbers};

const CLOCKS: [&str; 2] = ["simulation.dt=0.5", "simulation.dt=false"];
const STILL: [&str; 2] = ["optimizer.weight.rate=0", "optimizer.delay.rate=0"];

#[test]
fn one_seed_gives_the_same_bits_with_any_number_of_threads() {
    let sandbox = Sandbox::new();
    let looped = "projection.loop={from='hidden',to='hidden',weight={mean=0,sd=0.05},delay={min=0,max=4},learn=['weight','delay']}";
    let spikes = (0..480).map(|k| format!("{},{},{},{}\n", k / 4, f64::from(k * k % 181) / 10.0, k % 4, k / 4 % 3));
    sandbox.write("few.csv", format!("sample,time,channel,label\n{}", String::from_iter(spikes)));
    let settings = [
        looped,
        "population.hidden.size=131",
        "train.epochs=1",
        &crate::data::files(&format!("{:?}", sandbox.path("few.csv"))),
        "augmentation={blend={},shift={channels=1},swell={depth=0.2}}",
    ];
    for clock in CLOCKS {
        let run =
            |threads| sandbox.run(&shipped("yin-yang.toml"), &[&settings[..], &[clock, "--threads", threads]].concat());
        let [one, two, five] = ["1", "2", "5"].map(|threads| run(threads).bytes("last.safetensors"));
        assert!(one == two && one == five);
    }
}

#[test]
fn each_sample_counts_once_and_alone_at_any_batch_size() {
    let sandbox = Sandbox::new();
    for clock in CLOCKS {
        let losses = ["1", "7", "100"].map(|size| {
            let results = sandbox.run("x.toml", &[&STILL[..], &[clock, &format!("train.batch_size={size}")]].concat());
            assert_eq!(results.metric("train", "samples"), [9.0; 3]);
            results.metric("train", "loss")
        });
        assert!(losses.iter().flatten().all(|loss| (loss - losses[0][0]).abs() < 1e-12));
    }
}

#[test]
fn an_sgd_step_is_the_traced_gradient_times_the_rate() {
    let sandbox = Sandbox::new();
    let plain = ["train={epochs=1,batch_size=100,slope_floor=0}", "population.hidden.activity=false"];
    let after = |rate: &str| {
        sandbox.run("x.toml", &[&plain[..], &["optimizer.weight.kind=sgd", rate]].concat()).tensors("last")
    };
    let (before, moved) = (after("optimizer.weight.rate=0"), after("optimizer.weight.rate=0.5"));
    let steps: Vec<f64> =
        before["loop.weight"].iter().zip(&moved["loop.weight"]).map(|(old, new)| (old - new) / 0.5).collect();
    assert!(distance(&steps, &numbers(&sandbox.trace("x.toml", &plain)["gradients"]["loop"]["weight"])) < 1e-5);
}

#[test]
fn neither_validation_nor_the_test_split_nor_an_idle_max_delay_changes_training() {
    let sandbox = Sandbox::new();
    let last = |more: &[&str]| sandbox.run("x.toml", more).tensors("last");
    let expected = last(&[]);
    for setting in
        ["dataset.validation=[{label=0,spikes=[[1,2]]}]", "dataset.test=false", "projection.loop.max_delay=100000"]
    {
        assert_eq!(last(&[setting]), expected, "{setting}");
    }
}

#[test]
fn learned_delays_stay_within_their_range() {
    let delays = &Sandbox::new().run("x.toml", &["optimizer.delay.rate=5"]).tensors("last")["feed.delay"];
    assert!(delays.iter().all(|delay| (0.0..=8.0).contains(delay)) && delays.contains(&0.0) && delays.contains(&8.0));
}

#[test]
fn patience_stops_a_run_and_the_best_epoch_is_tested() {
    // Validation and test hold a training sample with the wrong label, so learning makes them worse.
    let [validation, test] =
        ["validation", "test"].map(|split| format!("dataset.{split}=[{{label=1,spikes=[[1,0],[4.2,1],[9,0]]}}]"));
    let results = Sandbox::new().run("x.toml", &[&validation, &test, "train={epochs=50,patience=4,monitor='loss'}"]);
    let (losses, best) = (results.metric("validation", "loss"), results.summary("best_epoch") as usize);
    assert_eq!(losses.len(), best + 4);
    assert!(losses.iter().all(|&loss| loss >= losses[best - 1]));
    assert_eq!(results.summary("test_loss"), losses[best - 1]);
    assert_ne!(results.tensors("best")["read.weight"], results.tensors("last")["read.weight"]);
}

#[test]
fn revival_raises_the_learned_weights_into_silent_neurons() {
    let sandbox = Sandbox::new();
    let setup = [
        "population.hidden.size=2",
        "projection.feed.weight=[[9,0],[9,0],[9,0]]",
        "projection.loop={weight=0,learn=[]}",
    ];
    // There are 3 epochs of 3 batches.
    for (revive, raised) in [
        ("population.hidden.revive={step=0.0625}", 3.0 / 16.0),
        ("population.hidden.revive={step=0.0625,silent=0.5}", 9.0 / 16.0),
    ] {
        let tensors = sandbox.run("x.toml", &[&STILL[..], &setup, &[revive]].concat()).tensors("last");
        assert_eq!(tensors["feed.weight"], [9.0, raised].repeat(3));
        assert_eq!(tensors["loop.weight"], [0.0; 4]);
    }
}

#[test]
fn a_silent_network_is_pointed_out_and_scores_nothing() {
    let sandbox = Sandbox::new();
    let finished = sandbox.succeed(&["run", "x.toml", "projection.feed.weight=0"]);
    assert_eq!(finished.stderr.matches("no neuron of `hidden` fired").count(), 1);
    assert_eq!(sandbox.run("x.toml", &["projection.feed.weight=0"]).summary("test_accuracy"), 0.0);
}

#[test]
fn saturation_and_settings_without_effect_are_pointed_out() {
    let sandbox = Sandbox::new();
    assert!(!["note", "warning"].iter().any(|word| sandbox.succeed(&["run", "x.toml"]).stderr.contains(word)));
    for (settings, message) in [
        (&["projection.loop.weight=3"][..], "each neuron of `hidden` fires"),
        (&["projection.feed.from=hidden"], "from `input` to `output`"),
        (&["projection.read.from=input"], "from `hidden` to `output`"),
        (
            &["population.hidden.revive.step=1", "projection.feed.learn=[]", "projection.loop.learn=[]"],
            "revive` has no effect",
        ),
    ] {
        let stderr = sandbox.succeed(&[&["run", "x.toml"], settings].concat()).stderr;
        assert!(stderr.find(message).is_some_and(|place| Some(place) < stderr.find("epoch 1/")), "{stderr}");
    }
}

#[test]
fn thousands_of_spikes_all_count_and_a_runaway_is_refused() {
    let sandbox = Sandbox::new();
    let lone = [
        "population.hidden.size=1",
        "simulation.dt=false",
        "dataset.train=[{label=0,spikes=[[0,0]]}]",
        "projection.feed.delay=0",
    ];
    // Far above threshold each spike takes tau_mem of the charge w tau, until the current has decayed.
    let trace =
        sandbox.trace("x.toml", &[&lone[..], &["projection.feed.weight=12000", "projection.loop=false"]].concat());
    assert!((5980..6000).contains(&numbers(&trace["spikes"][0]["hidden"]).len()));
    sandbox.fail(
        &[&["run", "x.toml"], &lone[..], &["projection.feed.weight=9", "projection.loop.weight=9"]].concat(),
        1,
        &["batch 1", "`hidden` fired more than"],
    );
}

#[test]
fn a_number_that_is_not_finite_stops_the_run() {
    Sandbox::new().fail(
        &["run", "x.toml", "optimizer.weight={kind='sgd',rate=1e300,weight_decay=1e300}"],
        1,
        &["epoch 1, batch 1", "`feed.weight` is not finite"],
    );
}
