//! Every shipped model's mathematics, and parameters that are learned or differ between neurons.

use serde_json::Value;

use crate::libraries::EXAMPLES;
use crate::sandbox::{Sandbox, distance, numbers, repository};

/// Settings for the sandbox's recurrent population that learn every parameter of its models.
fn learning(neuron: (&str, &str), synapse: (&str, &str), weight: f64) -> Vec<String> {
    let parts = [("neuron", neuron), ("synapse", synapse)];
    let learned: Vec<_> =
        parts.iter().flat_map(|(part, own)| own.1.split(' ').map(move |name| format!("{part}.{name}"))).collect();
    let mut settings = parts.map(|(part, own)| format!("population.hidden.{part}={{model={}}}", own.0)).to_vec();
    settings.extend([
        EXAMPLES.clone(),
        "population.hidden.size=4".into(),
        format!("population.hidden.learn={learned:?}"),
        "population.output.learn=['neuron.tau_mem','neuron.bias']".into(),
        format!("projection.feed.weight={{mean={weight},sd={}}}", weight / 3.0),
        format!("projection.loop.weight={{mean=0,sd={}}}", weight / 8.0),
        "projection.loop.delay={min=0,max=4}".into(),
    ]);
    settings
}

fn every_model() -> Vec<Vec<String>> {
    let (lif, exponential) = (("'lif',refractory=1", "tau_mem bias threshold reset"), ("'exponential'", "tau"));
    vec![
        learning(lif, exponential, 4.0),
        learning(("'alif'", "tau_mem bias threshold reset tau_adapt b"), ("'alpha'", "tau"), 6.0),
        learning(
            ("'adlif',refractory=2", "tau_mem bias threshold reset tau_adapt a b"),
            ("'double-exponential'", "tau_rise tau_decay"),
            6.0,
        ),
        learning(("'izhikevich',bias=8,d=2", "a b c d bias"), exponential, 9.0),
        learning(lif, ("'conductance'", "tau reversal"), 1.2),
        learning(("'quadratic'", "tau_mem critical peak reset"), exponential, 5.0),
    ]
}

fn all_gradients(trace: &Value) -> Vec<(String, Vec<f64>)> {
    let owners = trace["gradients"].as_object().unwrap().iter();
    owners
        .flat_map(|(owner, kinds)| {
            kinds.as_object().unwrap().iter().map(move |(kind, values)| (format!("{owner}.{kind}"), numbers(values)))
        })
        .collect()
}

#[test]
fn every_model_passes_the_gradient_check_in_a_recurrent_network() {
    for settings in every_model() {
        let settings: Vec<_> = settings.iter().map(String::as_str).collect();
        let report = Sandbox::new().succeed(&[&["check", "x.toml", "--gradients"], &settings[..]].concat()).stdout;
        let (_, table) = report.split_once("skipped\n").unwrap();
        assert!(table.lines().count() >= 12, "{report}");
        for row in table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
            let [_, largest, agree, "of", checked, error, "0", "0"] = row[..] else { panic!("{report}") };
            assert!(
                largest.parse::<f64>().unwrap() > 0.0 && agree == checked && error.parse::<f64>().unwrap() <= 1e-5,
                "{report}"
            );
        }
    }
}

#[test]
fn every_model_converges_to_the_exact_clock() {
    for settings in every_model() {
        let (sandbox, settings): (_, Vec<_>) = (Sandbox::new(), settings.iter().map(String::as_str).collect());
        let [exact, coarse, fine] = ["false", "0.1", "0.0005"].map(|dt| {
            all_gradients(&sandbox.trace("x.toml", &[&settings[..], &[&format!("simulation.dt={dt}")]].concat()))
        });
        for ((name, exact), ((_, coarse), (_, fine))) in exact.iter().zip(coarse.iter().zip(&fine)) {
            let errors = [coarse, fine].map(|grid| distance(grid, exact));
            assert!(
                errors[1] < 0.03 && errors[1] < (errors[0] / 5.0).max(2e-3),
                "{name} with {settings:?}: {errors:?}"
            );
        }
    }
}

/// The spikes of the first hidden neuron, alone behind one input that fires at `arrivals`.
fn spike_times(arrivals: &[f64], settings: &[String]) -> Vec<f64> {
    let spikes: Vec<_> = arrivals.iter().map(|&time| [time, 0.0]).collect();
    let data = format!("dataset.train=[{{label=0,spikes={spikes:?}}}]");
    let mut all = vec![&EXAMPLES[..], &data, "projection.loop=false", "projection.feed.delay=0", "simulation.dt=false"];
    all.extend(settings.iter().map(String::as_str));
    numbers(&Sandbox::new().trace("x.toml", &all)["spikes"][0]["hidden"][0])
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(is_close && expected.len() > 3, "{found:?} against {expected:?}");
}

#[test]
fn spike_times_agree_with_scipy() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(repository().join("tests/spike_times/expected.json")).unwrap()).unwrap();
    for case in expected["cases"].as_array().unwrap() {
        let models = case["settings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| format!("population.hidden.{}", own.as_str().unwrap()));
        let rest = [
            format!("projection.feed.weight={}", case["weight"]),
            format!("simulation.duration={}", expected["duration"]),
        ];
        let settings: Vec<_> = models.chain(rest).collect();
        assert_close(&spike_times(&numbers(&expected["arrivals"]), &settings), &numbers(&case["spikes"]), 1e-9);
    }
}

#[test]
fn a_bias_fires_lif_with_the_period_of_the_closed_form() {
    let rise = |from: f64| 10.0 * ((3.0 - from) / (3.0 - 1.0)).ln();
    let expected: Vec<_> =
        (0..).map(|k| rise(0.0) + f64::from(k) * (rise(-0.5) + 2.0)).take_while(|&time| time < 40.0).collect();
    // Alike, and with a value for each neuron.
    for bias in ["3", "[3, 0.5]"] {
        let neuron = format!("population.hidden={{size=2,neuron={{bias={bias},reset=-0.5,refractory=2}}}}");
        assert_close(&spike_times(&[1.0], &[neuron, "projection.feed.weight=0".into()]), &expected, 1e-11);
    }
}

#[test]
fn learned_parameters_follow_their_optimiser_within_their_bounds() {
    let (sandbox, learn) =
        (Sandbox::new(), "population.hidden.learn=['neuron.tau_mem','synapse.tau','neuron.threshold']");
    let once = [learn, "train={epochs=1,batch_size=9,slope_floor=0}", "population.hidden.activity=false"];
    let optimizers =
        ["optimizer.model={kind='sgd',rate=2}", "population.hidden.optimizer={model.rate=3,'synapse.tau'.rate=5}"];
    let bounds = "population.hidden.bounds.neuron.threshold=[0.99,1.01]";
    let (trace, results) =
        (sandbox.trace("x.toml", &once), sandbox.run("x.toml", &[&once[..], &optimizers, &[bounds]].concat()));
    for (name, start, rate, (least, most)) in [
        ("neuron.tau_mem", 10.0, 3.0, (0.0, 99.0)),
        ("synapse.tau", 5.0, 5.0, (0.0, 99.0)),
        ("neuron.threshold", 1.0, 3.0, (0.99, 1.01)),
    ] {
        let steps: Vec<_> = numbers(&trace["gradients"]["hidden"][name])
            .iter()
            .map(|g| f64::clamp(start - rate * g, least, most) - start)
            .collect();
        let moved: Vec<_> =
            results.tensors("last")[&format!("hidden.{name}")].iter().map(|value| value - start).collect();
        assert!(steps.len() == 19 && distance(&moved, &steps) < 1e-4, "{name}: {moved:?} against {steps:?}");
    }
    assert!(results.tensors("last")["hidden.neuron.threshold"].contains(&0.99));
    assert_eq!(results.summary("parameters"), sandbox.run("x.toml", &[]).summary("parameters") + 3.0 * 19.0);
    let bytes = results.bytes("best.safetensors");
    assert_eq!(
        safetensors::SafeTensors::deserialize(&bytes).unwrap().tensor("hidden.synapse.tau").unwrap().shape(),
        [19]
    );

    // Steps far too large end at the declared range.
    let wild = sandbox.run("x.toml", &["population.hidden.learn=['synapse.tau']", "optimizer.model.rate=1e7"]);
    let taus = &wild.tensors("last")["hidden.synapse.tau"];
    assert!(taus.contains(&1e-3) && taus.iter().all(|tau| (1e-3..=1e6).contains(tau)));
}

#[test]
fn a_run_with_learned_nonlinear_models_has_the_same_bits_with_any_threads() {
    let (sandbox, settings) = (Sandbox::new(), every_model().swap_remove(3));
    for clock in ["simulation.dt=0.5", "simulation.dt=false"] {
        let [one, five] = ["--threads=1", "--threads=5"].map(|threads| {
            let all: Vec<_> = settings
                .iter()
                .map(String::as_str)
                .chain([clock, threads, "train.batch_size=9", "optimizer.model.rate=1e-4"])
                .collect();
            sandbox.run("x.toml", &all).bytes("last.safetensors")
        });
        assert!(one == five);
    }
}

/// At this `dt` a batch has room for the drives of three trials, and the fourth delivers its spikes again.
#[test]
fn trials_that_cannot_keep_their_drives_get_the_same_gradient() {
    let [one, four] = [1, 4].map(|count| {
        let data = format!("dataset.train=[{}]", "{label=1,spikes=[[2,1],[3.1,2],[12,0]]},".repeat(count));
        let settings =
            [&data[..], "simulation.dt=1e-4", "train.batch_size=4", "population.hidden.learn=['synapse.tau']"];
        all_gradients(&Sandbox::new().trace("x.toml", &settings))
    });
    assert!(
        one.iter()
            .zip(&four)
            .all(|(one, four)| one.1.iter().any(|&entry| entry != 0.0) && distance(&four.1, &one.1) < 1e-5)
    );
}

#[test]
fn draws_outside_a_range_are_made_again() {
    let drawn = Sandbox::new().run("x.toml", &["population.hidden.neuron.tau_mem={mean=5,sd=20}", "train.epochs=1"]);
    let taus = &drawn.tensors("last")["hidden.neuron.tau_mem"];
    assert!(taus.iter().all(|&tau| tau > 1e-3) && taus.iter().any(|&tau| tau > 20.0));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let sandbox = Sandbox::new();
    for (setting, cause) in [
        ("neuron.tau_mem=[1,2]", "is a list of 2, but the population has 19 neurons"),
        ("neuron.reset=1", "not reset to below its threshold"),
        ("learn=['tau_mem']", "neuron.tau_mem"),
        ("learn=['neuron.refractory']", "cannot learn"),
        ("bounds.neuron.tau_mem=[20,30]", "from 20 to 30"),
        ("bounds.neuron.threshold=[2,3]", "is 1 by default"),
        ("bounds.neuron.tau_mem=[30,5]", "the smaller one first"),
        ("neuron.model=exponential", "unknown neuron model"),
    ] {
        sandbox.fail(&["check", "x.toml", &format!("population.hidden.{setting}")], 2, &[cause]);
    }
    let izhikevich = "population.hidden.neuron.model=izhikevich";
    sandbox.fail(&["run", "x.toml", "--device=gpu", &EXAMPLES, izhikevich], 2, &["`izhikevich`", "nonlinear"]);
    sandbox.fail(
        &["run", "x.toml", "--device=gpu", "population.hidden.learn=['synapse.tau']"],
        2,
        &["`hidden`", "learned"],
    );
    assert!(!sandbox.path("results").exists());
    sandbox.fail(
        &["trace", "x.toml", &EXAMPLES, izhikevich, "population.hidden.synapse.tau=0.002"],
        1,
        &["too short", "simulation.dt"],
    );
}

#[test]
fn the_gradient_check_says_what_it_skips() {
    // With tau_mem = 2 tau, a weight of 4 just reaches the threshold.
    let grazing = [
        "dataset.train=[{label=0,spikes=[[1,0]]}]",
        "population.hidden.size=1",
        "projection.loop=false",
        "projection.feed.weight=4.000000001",
    ];
    assert_eq!(Sandbox::new().snnx(&["check", "x.toml", "--gradients", "projection.feed.weight=0"]).status, 1);
    let report = Sandbox::new().succeed(&[&["check", "x.toml", "--gradients"], &grazing[..]].concat()).stdout;
    assert!(report.contains("skipped 1 of `feed.weight`, where a step makes or removes a spike"), "{report}");
}
