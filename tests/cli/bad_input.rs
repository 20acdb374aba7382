//! Each mistake gets exit status 2 and a message with its place, its cause and a fix.

use crate::sandbox::{EXPERIMENT, Sandbox};

#[test]
fn a_mistake_in_the_file_is_shown_on_its_line() {
    let sandbox = Sandbox::new();
    for (old, new, parts) in [
        (
            "tau_mem = 10",
            "tau_men = 10",
            &["unknown key `population.hidden.neuron.tau_men`", "did you mean `tau_mem`?"][..],
        ),
        ("model = \"lif\"", "model = \"LIF\"", &["unknown neuron model `LIF`", "did you mean `lif`?"]),
        ("to = \"output\"", "to = \"outptu\"", &["unknown population `outptu`", "did you mean `output`?"]),
        ("[loss]", "[los]", &["did you mean `loss`?"]),
        ("kind = \"cross", "knid = \"cross", &["did you mean `kind`?"]),
        ("size = 19", "size = 1.5", &["whole number"]),
        ("size = 19", "size = ", &["invalid TOML"]),
        ("gain = 5", "gain = \"5\"", &["`loss.gain` must be", "remove the quotes"]),
        ("gain = 5", "gain = nan", &["must be a number"]),
        ("tau = 5", "tau = 0", &["from 0.001"]),
        ("[4.2, 1]", "[-4.2, 1]", &["a spike's time"]),
        ("max = 6", "max = 9", &["from 0 to 8"]),
        ("dt = 0.5", "dt = 1e-9", &["1000000 steps"]),
        ("{ mean = 2.5, sd = 1.5 }", "[[1, 2], [3, 4]]", &["2 x 2", "3 x 19", "a row for each source"]),
        ("\"weight\", \"delay\"]", "\"weight\", \"delays\"]", &["did you mean `delay`?"]),
        ("\"mean\"", "\"first-spike\"", &["never fire"]),
    ] {
        let line = EXPERIMENT.lines().position(|line| line.contains(old)).unwrap() + 1;
        sandbox.write("bad.toml", EXPERIMENT.replacen(old, new, 1));
        sandbox.fail(&["run", "bad.toml"], 2, &[parts, &[&format!("bad.toml:{line}:")]].concat());
    }
    assert!(!sandbox.path("results").exists());
}

#[test]
fn settings_that_cannot_work_are_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    for (settings, parts) in [
        (&["train.epoch=3"][..], &["--set", "did you mean `epochs`?"][..]),
        (&["train.epochs=false"], &["`train.epochs` is missing"]),
        (&["loss=false"], &["add a `[loss]` table"]),
        (&["train=3"], &["must be a table"]),
        (&["train.rule=hebb"], &["unknown rule", "eventprop"]),
        (&["plugins=['a.so']"], &["cannot use the plugin"]),
        (&["population.output.size=3"], &["3 neurons", "2 classes"]),
        (&["population.output=false"], &["named `output`"]),
        (&["population.input.size=3"], &["comes from the dataset"]),
        (&["projection.read=false"], &["nothing projects to `output`"]),
        (&["projection.read.to=input"], &["nothing can project to `input`"]),
        (&["projection.loop.from=output"], &["never fire"]),
        (&["population.output.neuron.model=lif", "loss.readout=max"], &["peak at threshold"]),
        (&["population.hidden.size=500000"], &["synapses", "limit"]),
        (&["projection.feed.weight=1e300"], &["`projection.feed.weight` must be"]),
        (&["dataset.channels=2"], &["a channel", "from 0 to 1"]),
        (&["dataset.train=[]"], &["no samples"]),
        (&["dataset.validation.fraction=0.01"], &["0 to validate on"]),
    ] {
        sandbox.fail(&[&["check", "x.toml"], settings].concat(), 2, parts);
    }
    sandbox.fail(&["check", "x.toml", "--set", "seed"], 2, &["KEY=VALUE"]);
    sandbox.fail(&["check", "absent.toml"], 2, &["cannot read absent.toml"]);
    sandbox.fail(&["run", "x.toml", "--threads", "0"], 2, &["--threads"]);
}
