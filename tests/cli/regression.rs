//! The loss `squared`. A teacher's recordings are the targets of a student with the same shape.

use crate::data::files;
use crate::sandbox::{Sandbox, column, distance, numbers, read_table};

const TRACE: &str = "loss={kind='squared',readout='trace'}";
const FIRST: &str = "loss={kind='squared',readout='first-spike'}";
const FIRING: [&str; 2] = ["population.output.neuron.model=lif", "projection.read.weight={mean=0.4,sd=0.2}"];
const CLOCKS: [&str; 2] = ["simulation.dt=0.5", "simulation.dt=false"];

/// Records an untrained network, and gives the setting for a student's data.
fn teach(sandbox: &Sandbox, settings: &[&str], record: &str, file: &str) -> String {
    _ = std::fs::remove_file(sandbox.path("in.csv"));
    sandbox.succeed(&["data", "convert", "x.toml", "in.csv"]);
    let teacher = sandbox.run("x.toml", &[settings, &["optimizer.weight.rate=0", "optimizer.delay.rate=0"]].concat());
    sandbox.succeed(&["eval", teacher.out.to_str().unwrap(), "in.csv", "--record", record, "--out", "."]);
    files(&format!("{{input='in.csv',output='{file}'}}"))
}

#[test]
fn the_teacher_has_no_loss_and_a_student_that_of_the_definition() {
    let sandbox = Sandbox::new();
    for (clock, rows) in CLOCKS.into_iter().zip([20..=60, 10..=30]) {
        teach(&sandbox, &[clock, "seed=2"], "output.V", "");
        let student = sandbox.read_array("output.V.npy");
        let data = teach(&sandbox, &[clock], "output.V", "output.V.npy");
        let loss = |more: &[&str]| {
            sandbox.trace("x.toml", &[&[clock, &data, TRACE, "train.batch_size=9"], more].concat())["loss"]
                .as_f64()
                .unwrap()
        };
        let errors = (student - sandbox.read_array("output.V.npy")).slice_move(ndarray::s![.., rows, ..]);
        let expected = errors.pow2().sum() / errors.len() as f64;
        assert!(
            loss(&[]) < 1e-12 && (loss(&["seed=2", "loss.window=[10,30]"]) / expected - 1.0).abs() < 1e-5,
            "{clock}"
        );
    }
}

#[test]
fn gradients_agree_with_finite_differences_and_between_the_clocks() {
    let sandbox = Sandbox::new();
    let learned = [
        "population.output.learn=['neuron.tau_mem','neuron.bias']",
        "projection.read={delay={min=0,max=3},learn=['weight','delay']}",
    ];
    for (loss, network, record, file) in
        [(TRACE, &[][..], "output.V", "output.V.npy"), (FIRST, &FIRING, "output.spikes", "output.spikes.parquet")]
    {
        let data = teach(&sandbox, &[network, &[CLOCKS[1]]].concat(), record, file);
        let student = [network, &learned, &[&data, loss, "seed=2", "loss.window=[3,35]"]].concat();
        let report = sandbox.succeed(&[&["check", "x.toml", "--gradients"], &student[..]].concat()).stdout;
        assert!(!report.contains("is zero"), "{report}");
        let [fine, exact] =
            ["simulation.dt=0.001", CLOCKS[1]].map(|clock| sandbox.trace("x.toml", &[&student[..], &[clock]].concat()));
        for (owner, kind) in
            [("feed", "weight"), ("feed", "delay"), ("read", "weight"), ("read", "delay"), ("output", "neuron.tau_mem")]
        {
            let error = distance(&numbers(&fine["gradients"][owner][kind]), &numbers(&exact["gradients"][owner][kind]));
            assert!(error < 0.05, "{loss} {owner}.{kind}: {error}");
        }
    }
}

#[test]
fn students_learn_under_each_rule_and_have_no_accuracy() {
    let sandbox = Sandbox::new();
    let quick = ["seed=2", "train.epochs=150", "optimizer.weight.rate=0.02", "population.hidden.activity=false"];
    for (loss, network, record, file) in
        [(TRACE, &[][..], "output.V", "output.V.npy"), (FIRST, &FIRING, "output.spikes", "output.spikes.parquet")]
    {
        let data = teach(&sandbox, network, record, file);
        for rule in [CLOCKS[0], CLOCKS[1], "train.rule=bptt"] {
            let results = sandbox.run("x.toml", &[network, &quick, &[&data, loss, rule]].concat());
            let losses = results.metric("train", "loss");
            assert!(
                losses[149] < 0.25 * losses[0] && results.summary("train_accuracy").is_nan(),
                "{loss} {rule}: {losses:?}"
            );
            assert_eq!(column(&read_table(results.run_file("predictions.parquet")), "loss").len(), 9);
            assert!(results.out.join("figures/raster.png").exists());
        }
    }
}

#[test]
fn a_loss_that_does_not_fit_its_targets_is_refused() {
    let sandbox = Sandbox::new();
    let data = &teach(&sandbox, &[], "output.V", "output.V.npy")[..];
    for (settings, cause) in [
        (&[TRACE][..], "needs targets"),
        (&[data], "needs labels"),
        (&[data, FIRST], "are voltages"),
        (&[data, TRACE, FIRING[0]], "a reset"),
        (&[data, TRACE, "loss.window=[50,60]"], "no time of the targets"),
        (&[data, TRACE, "population.output.size=3"], "2 targets"),
        (&[data, TRACE, "augmentation.blend={}"], "part the inputs"),
    ] {
        sandbox.fail(&[&["check", "x.toml"], settings].concat(), 2, &[cause]);
    }
    sandbox.write_array("output.V.npy", &[8, 1, 2], [0f32; 16]);
    sandbox.fail(&["check", "x.toml", data, TRACE], 2, &["output.V.npy", "8 samples, but the input has 9"]);
}
