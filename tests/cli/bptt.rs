//! `rule = "bptt"` for spiking networks.

use serde_json::Value;

use crate::libraries::EXAMPLES;
use crate::sandbox::{Sandbox, distance, numbers, repository};

const BPTT: &str = "train.rule=bptt";

#[test]
fn gradients_match_pytorchs_autograd() {
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(repository().join("tests/autograd/expected.json")).unwrap()).unwrap();
    for case in cases {
        let settings: Vec<_> =
            case["settings"].as_array().unwrap().iter().map(|setting| setting.as_str().unwrap()).collect();
        let found = Sandbox::new().trace("x.toml", &settings);
        assert!(distance(&numbers(&found["loss"]), &numbers(&case["loss"])) < 1e-6);
        for tensor in case["gradients"].as_array().unwrap() {
            let [owner, kind] = [0, 1].map(|k| tensor[k].as_str().unwrap());
            let error = distance(&numbers(&found["gradients"][owner][kind]), &numbers(&tensor[2]));
            assert!(error < 1e-4, "{owner}.{kind} with {}: {error}", settings[4]);
        }
    }
}

#[test]
fn it_shares_the_forward_pass_with_eventprop_and_its_gradient_where_no_spike_is_crossed() {
    // Wide enough for several tiles, and fine enough for the change of `g` to be stored.
    for more in
        [["population.hidden.size=150", "simulation.dt=0.5"], ["population.hidden.size=5", "simulation.dt=0.02"]]
    {
        let (sandbox, common) = (Sandbox::new(), [more[0], more[1], "projection.read.learn=['weight','delay']"]);
        let [found, expected] =
            [BPTT, "train.rule=eventprop"].map(|rule| sandbox.trace("x.toml", &[&common[..], &[rule]].concat()));
        assert_eq!(found["spikes"], expected["spikes"]);
        for kind in ["weight", "delay"] {
            assert!(
                distance(&numbers(&found["gradients"]["read"][kind]), &numbers(&expected["gradients"]["read"][kind]))
                    < 2e-3
            );
        }
    }
}

/// Two populations that are alike, each feeding only itself, get equal gradients whether or not they form one cycle.
#[test]
fn errors_come_back_alike_within_a_cycle_and_between_stages() {
    let second = [
        BPTT,
        "population.hidden.size=140",
        "population.second={size=21,neuron.model='lif',synapse.model='alpha'}",
        "projection.on={from='hidden',to='second',weight={mean=0.08,sd=0.1},delay={min=0,max=9}}",
        "projection.read.from=second",
    ];
    let back = "projection.back={from='second',to='hidden',weight=0}";
    let [apart, joined] = ["seed=1", back].map(|more| {
        numbers(&Sandbox::new().trace("x.toml", &[&second[..], &[more]].concat())["gradients"]["feed"]["weight"])
    });
    assert!(apart.iter().any(|&entry| entry != 0.0) && distance(&joined, &apart) < 1e-4);
}

#[test]
fn the_activity_target_is_a_penalty_on_the_counts() {
    let spikes = |target: &str| {
        let settings = [BPTT, target, "population.hidden.activity.strength=1", "train.epochs=30", "loss.gain=1e-9"];
        *Sandbox::new().run("x.toml", &settings).metric("train", "spikes.hidden").last().unwrap()
    };
    assert!((spikes("population.hidden.activity.target=0.6") - 0.6).abs() < 0.25);
    assert!((spikes("population.hidden.activity.target=2.5") - 2.5).abs() < 0.25);
}

#[test]
fn a_plugin_learns_from_spike_counts_with_the_same_bits_on_any_threads() {
    let settings = [
        BPTT,
        &EXAMPLES,
        "population.hidden={neuron.model='quadratic',learn=['neuron.tau_mem']}",
        "population.output.neuron.model=lif",
        "projection={feed.weight={mean=4,sd=2},read.weight={mean=0.4,sd=0.3}}",
        "loss={readout='count',gain=1}",
        "train={epochs=25,batch_size=9}",
    ];
    let [one, three] = ["--threads=1", "--threads=3"]
        .map(|threads| Sandbox::new().run("x.toml", &[&settings[..], &[threads]].concat()));
    assert!(one.bytes("last.safetensors") == three.bytes("last.safetensors"));
    assert_eq!(one.summary("train_accuracy"), 1.0);
}

#[test]
fn a_voltage_far_from_threshold_leaves_the_gradient_finite() {
    for (kind, weight) in [("fast-sigmoid", 1e4), ("arctan", -1e4), ("triangle", 1e4)] {
        let trace = Sandbox::new().trace(
            "x.toml",
            &[BPTT, &format!("train.surrogate.kind={kind}"), &format!("projection.feed.weight={weight}")],
        );
        assert_eq!(numbers(&trace["gradients"]["feed"]["weight"]).len(), 57);
    }
}

#[test]
fn pairs_that_cannot_work_are_refused_by_name() {
    let sandbox = Sandbox::new();
    for (settings, cause) in [
        (&[BPTT, "simulation.dt=false"][..], "the exact clock has none"),
        (&[BPTT, "--device=gpu"], "`bptt`"),
        (&[BPTT, "loss.readout=count"], "never fire"),
        (&[BPTT, "train.slope_floor=0.1"], "is for other rules"),
        (&["loss.readout=count", "population.output.neuron.model=lif"], "EventProp cannot"),
        (&["train.rule=chl"], "spiking neurons"),
        (&["projection.read.symmetric=true"], "is for rate networks"),
    ] {
        sandbox.fail(&[&["run", "x.toml"], settings].concat(), 2, &[cause]);
    }
}
