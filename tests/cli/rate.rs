//! The mathematics of rate networks.

use serde_json::Value;

use crate::sandbox::{Sandbox, column, distance, numbers, read_table};

/// Three inputs, four hidden units and two outputs, with symmetric feedback.
pub const RATE: &str = r#"[dataset]
kind = "inline"
train = [{ input = [1, 0, 0.5], output = [1, 0] }, { input = [0, 1, 1], output = [0.2, 0.9], probability = 0.5 }]

[simulation]
duration = 400
dt = 0.5

[population]
hidden = { size = 4, neuron = { model = "logistic", bias = { min = -1, max = 1 } }, learn = ["neuron.bias"] }
output = { neuron = { model = "logistic", bias = { min = -1, max = 1 } }, learn = ["neuron.bias"] }

[projection]
feed = { from = "input", to = "hidden", weight = { min = -1, max = 1 } }
read = { from = "hidden", to = "output", weight = { min = -1, max = 1 }, symmetric = true }

[loss]
kind = "squared"

[train]
epochs = 1
"#;

pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("r.toml", RATE);
    sandbox
}

fn trace(settings: &[&str]) -> Value {
    sandbox().trace("r.toml", settings)
}

fn gradient(trace: &Value, name: &str) -> Vec<f64> {
    let (owner, kind) = name.split_once('.').unwrap();
    numbers(&trace["gradients"][owner][kind])
}

const SETTLED: &str = "train.settled=1e-13";
const TENSORS: [&str; 4] = ["feed.weight", "read.weight", "hidden.neuron.bias", "output.neuron.bias"];

/// From McClelland's equations for continuous BPTT, worked out apart from snnx.
#[test]
fn bptt_gives_the_golden_values() {
    let found = trace(&[
        "dataset.train=[{input=[1],target.output={values=[1],window=[1,2]}}]",
        "simulation.duration=2",
        "population={hidden={size=1,neuron.bias=0.1},output.neuron.bias=-0.2}",
        "projection={feed.weight=1,read={weight=2,symmetric=false},back={from='output',to='hidden',weight=-0.5}}",
        "projection.skip={from='input',to='output',weight=0}",
        "projection.loop={from='hidden',to='hidden',weight=0}",
        "projection.own={from='output',to='output',weight=0}",
    ]);
    let names = [
        "feed.weight",
        "loop.weight",
        "back.weight",
        "skip.weight",
        "read.weight",
        "own.weight",
        TENSORS[2],
        TENSORS[3],
    ];
    let expected =
        [0.029692224, 0.0170226, 0.017066178, 0.099302305, 0.062482172, 0.064412718, 0.029692224, 0.099302305];
    for (name, direction) in names.into_iter().zip(expected) {
        assert!((gradient(&found, name)[0] + direction).abs() < 1e-9, "{name}");
    }
    let last = ["hidden", "output"].map(|name| numbers(&found["activations"][0][name])[4]);
    assert!(
        distance(&[found["loss"].as_f64().unwrap(), last[0], last[1]], &[0.077034939, 0.671895149, 0.734237805]) < 1e-8
    );
}

#[test]
fn bptt_and_almeida_pineda_match_finite_differences() {
    let events = "dataset.train=[\
        {input={values=[1,0,1],window=[0,2]},clamp.output={values=[1,0],window=[0,1.5]},soft_clamp.hidden={values=[1,-1,0,2],window=[1,3]},\
         target.output={values=[0,1],window=[1,4]}},\
        {input=[0,1,0],target={output={values=[[1,0],[0.5,0.5]],window=[3,4]},hidden=[1,0,0,1]},probability=0.3}]";
    let timed = [
        events,
        "simulation.duration=4",
        "population.hidden={learn=['neuron.bias','neuron.tau'],neuron.tau={min=0.7,max=3}}",
    ];
    let recurrent = "projection.loop={from='hidden',to='hidden',weight={min=-1,max=1},symmetric=true,probability=0.8}";
    let [activation, tanh] = [
        "population.output.neuron.averaging=activation",
        "population.hidden.neuron={model='tanh',averaging='activation'}",
    ];
    let (bce, softmax, settling) =
        ("loss.kind=binary-cross-entropy", "loss.kind=cross-entropy", "train.rule=almeida-pineda");
    let labelled = "dataset.train=[{input=[1,0,1],label=2},{input=[0,1,1],label=0}]";
    for settings in [
        [&timed[..], &[recurrent]].concat(),
        [&timed[..], &[bce, activation]].concat(),
        [&timed[..], &[softmax]].concat(),
        vec![tanh, activation, "simulation.duration=3", "population.output.learn=['neuron.tau']"],
        vec![settling, recurrent, bce],
        vec![settling, tanh, activation],
        vec![settling, labelled, softmax],
    ] {
        let report = sandbox().succeed(&[&["check", "r.toml", "--gradients"], &settings[..]].concat()).stdout;
        for row in
            report.split_once("skipped\n").unwrap().1.lines().map(|line| line.split_whitespace().collect::<Vec<_>>())
        {
            let [_, _, agree, "of", checked, error, "0", "0"] = row[..] else { panic!("{report}") };
            assert!(agree == checked && error.parse::<f64>().unwrap() <= 1e-7, "{settings:?}: {report}");
        }
    }
}

#[test]
fn almeida_pineda_equals_long_bptt_scored_at_its_last_state() {
    let recurrent = "projection.loop={from='hidden',to='hidden',weight={min=-1,max=1}}";
    let (settled, long) =
        (trace(&[recurrent, "train.rule=almeida-pineda", SETTLED]), trace(&[recurrent, "loss.window=[399.5,400]"]));
    for name in TENSORS.into_iter().chain(["loop.weight"]) {
        assert!(distance(&gradient(&settled, name), &gradient(&long, name)) < 1e-10, "{name}");
    }
}

#[test]
fn under_a_weak_nudge_generec_and_chl_tend_to_the_gradient() {
    // GeneRec's direction is that of the forward weights alone, and CHL's that of both ways.
    let weights = "[[0.9,-0.4],[-0.7,0.8],[0.3,0.5],[-1,0.2]]";
    let (read, back) = (
        format!("projection.read.weight={weights}"),
        "projection.back={from='output',to='hidden',weight=[[0.9,-0.7,0.3,-1],[-0.4,0.8,0.5,0.2]]}",
    );
    let tied = trace(&[&read, "train.rule=almeida-pineda", SETTLED]);
    let untied = trace(&[&read, "train.rule=almeida-pineda", SETTLED, "projection.read.symmetric=false", back]);
    for (rule, expected) in [
        ("{rule='generec'}", &untied),
        ("{rule='generec',form='midpoint'}", &untied),
        ("{rule='generec',form='symmetric'}", &tied),
        ("{rule='chl'}", &tied),
    ] {
        let [strong, weak] = [0.1, 0.001].map(|nudge| {
            let found = trace(&[&read, &format!("train={rule}"), SETTLED, &format!("train.nudge={nudge}")]);
            TENSORS
                .map(|name| distance(&gradient(&found, name), &gradient(expected, name)))
                .into_iter()
                .fold(0.0, f64::max)
        });
        assert!(weak < 1e-3 && (50.0..200.0).contains(&(strong / weak)), "{rule}: {strong} and {weak}");
    }
}

#[test]
fn the_midpoint_rule_both_ways_is_chl_and_chl_keeps_weights_symmetric() {
    let recurrent =
        "projection.loop={from='hidden',to='hidden',weight=[[0,1,-1,0.5],[1,0,0.3,0],[-1,0.3,0,2],[0.5,0,2,0]]}";
    let [midpoint, chl, symmetric] =
        ["{rule='generec',form='midpoint'}", "{rule='chl'}", "{rule='generec',form='symmetric'}"]
            .map(|rule| gradient(&trace(&[recurrent, &format!("train={rule}")]), "loop.weight"));
    let transposed = |matrix: &[f64]| Vec::from_iter((0..16).map(|k| matrix[k % 4 * 4 + k / 4]));
    let both_ways: Vec<_> = midpoint.iter().zip(transposed(&midpoint)).map(|(one, other)| one + other).collect();
    assert!(distance(&both_ways, &chl) < 1e-12 && distance(&transposed(&midpoint), &midpoint) > 0.01);
    assert!(distance(&transposed(&chl), &chl) < 1e-12 && distance(&transposed(&symmetric), &symmetric) < 1e-12);
}

#[test]
fn recirculation_teaches_its_second_weights_the_cross_entropy_gradient_times_one_less_the_regression() {
    let common = ["dataset={kind='encoder'}", "projection.read.symmetric=false", "loss.kind=binary-cross-entropy"];
    let [found, exact] = ["train={rule='recirculation',regression=0.6}", "train={rule='almeida-pineda',settled=1e-13}"]
        .map(|rule| trace(&[&common[..], &[rule]].concat()));
    let scaled: Vec<_> = gradient(&exact, "read.weight").iter().map(|entry| 0.4 * entry).collect();
    assert!(distance(&gradient(&found, "read.weight"), &scaled) < 1e-10);
}

/// Training is in single precision, with vector code; the trace is in double.
#[test]
fn an_update_is_the_traced_gradient_clipped_and_any_threads_give_its_bits() {
    let (sandbox, sgd) = (sandbox(), "optimizer={weight={kind='sgd',rate=1},model={kind='sgd',rate=1}}");
    for rule in ["train.rule=bptt", "train={rule='almeida-pineda',settled=1e-7}", "train={rule='chl',settled=1e-7}"] {
        let wide = [
            rule,
            "simulation.duration=10",
            "population.hidden.size=700",
            "projection.loop={from='hidden',to='hidden',weight={mean=0,sd=0.03}}",
        ];
        let settings = [&wide[..], &[sgd, "projection={feed.weight=0,read.weight={mean=0,sd=0.05}}"]].concat();
        let (traced, results) =
            (sandbox.trace("r.toml", &settings), sandbox.run("r.toml", &[&settings[..], &["--threads=1"]].concat()));
        let step: Vec<_> = gradient(&traced, "feed.weight").iter().map(|entry| -entry).collect();
        assert!(distance(&results.tensors("last")["feed.weight"], &step) < 1e-3, "{rule}");
        assert!(
            results.bytes("last.safetensors")
                == sandbox.run("r.toml", &[&settings[..], &["--threads=3"]].concat()).bytes("last.safetensors")
        );
    }
    let only_feed = [
        sgd,
        "projection={feed.weight=0,read.learn=[]}",
        "population={hidden.learn=[],output.learn=[]}",
        "train.clip=1e-4",
    ];
    let length = sandbox.run("r.toml", &only_feed).tensors("last")["feed.weight"]
        .iter()
        .map(|entry| entry * entry)
        .sum::<f64>()
        .sqrt();
    assert!((length / 1e-4 - 1.0).abs() < 1e-9);
}

#[test]
fn trials_that_do_not_settle_are_counted_and_none_depends_on_its_batch() {
    let unsettled = |duration| sandbox().run("r.toml", &["train.rule=chl", duration]).metric("train", "unsettled");
    assert_eq!([unsettled("simulation.duration=2"), unsettled("simulation.duration=100")], [[2.0], [0.0]]);
    let [alone, together] =
        ["train.batch_size=1", "train.batch_size=2"].map(|size| trace(&["train={rule='chl',settled=0.02}", size]));
    assert_eq!(alone["activations"][0], together["activations"][0]);
}

#[test]
fn a_pattern_has_the_same_loss_whatever_the_others_in_its_batch_clamp() {
    let patterns = [
        "{input=[1],clamp.output=[1,0],target.output=[1,0]}",
        "{input=[0],output=[0,1]}",
        "{input=[0.5],clamp.hidden=[1,0,1,0],output=[1,1],soft_clamp.output=[1,2]}",
    ];
    for rule in ["train.rule=bptt", "train.rule=almeida-pineda", "train.rule=chl"] {
        let summed = |patterns: &[&str]| {
            let data = format!("dataset.train=[{}]", patterns.join(","));
            let found = trace(&[&data, rule, "simulation.duration=30", "loss.kind=binary-cross-entropy"]);
            let all = [numbers(&found["loss"]), TENSORS.map(|name| gradient(&found, name)).concat()].concat();
            Vec::from_iter(all.into_iter().map(|value| value * patterns.len() as f64))
        };
        let alone = patterns.map(|pattern| summed(&[pattern]));
        let sums: Vec<f64> = (0..alone[0].len()).map(|k| alone.iter().map(|own| own[k]).sum()).collect();
        assert!(distance(&summed(&patterns), &sums) < 1e-12, "{rule}");
    }
}

#[test]
fn rate_rules_learn_spikes_through_bins() {
    let sandbox = sandbox();
    let (_, spikes) = crate::sandbox::EXPERIMENT.split_once("train = ").unwrap();
    let data = format!("dataset.train={}", spikes.split("\ntest").next().unwrap().replace('\n', ""));
    let settings = [&data[..], "simulation.duration=5", "train.epochs=40", "optimizer.weight.rate=0.1"];
    sandbox.fail(&[&["check", "r.toml"], &settings[..]].concat(), 2, &["rate units need values", "bins"]);
    for rule in ["train.rule=bptt", "train.rule=chl"] {
        let results =
            sandbox.run("r.toml", &[&settings[..], &[rule, "dataset.encoding={kind='bins',bins=4,pool=2}"]].concat());
        assert_eq!((results.summary("train_accuracy"), results.tensors("last")["feed.weight"].len()), (1.0, 4 * 2 * 4));
    }
}

#[test]
fn a_lesion_scores_the_trained_network_and_changes_no_run() {
    let sandbox = Sandbox::new();
    let name = sandbox.name("x.toml", &[]);
    for lesion in ["lesion={weights=[0,0.5,1],masks=3,projections=['read']}", "lesion={units=[0,0.5,1],masks=3}"] {
        sandbox.succeed(&["run", "x.toml", lesion]);
        let results = sandbox.results("results/x");
        let losses = column(&read_table(results.out.join("lesions.parquet")), "loss");
        // With nothing left, both outputs tie.
        assert_eq!((losses[0], &losses[4..]), (results.summary("test_loss"), &[2f64.ln(); 3][..]));
        assert!(losses[1] != losses[2] && results.run_file("").ends_with(&name));
    }
    sandbox.fail(&["run", "x.toml", "lesion={weights=[0.1],projections=['reed']}"], 2, &["did you mean `read`"]);
}

#[test]
fn what_cannot_work_is_refused() {
    for (setting, cause) in [
        ("train.rule=eventprop", "rate units"),
        ("population.hidden.synapse.model=exponential", "is for spiking networks"),
        ("population.hidden.neuron={model='lif'}", "unknown model of rate unit"),
        ("population.hidden.size=false", "`population.hidden.size` is missing"),
        ("population.output.size=3", "the dataset has 2 values"),
        ("population.hidden.neuron.tau=0.1", "from 0.5 to"),
        ("dataset.train=[{input=[1],output=[1],target.outpt=[1]}]", "no such population"),
        ("dataset.train=[{input=[1],output=[2]}]", "no unit can reach"),
        ("dataset.train=[{input=[1],output={values=[1],window=[3,500]}}]", "ends after"),
        ("dataset.train=[{input=[1],output={values=[[1],[0],[1]],window=[3,9]}}]", "has 3 rows"),
        ("dataset.train=[{input=[1],output=[1]},{input=[1,0],output=[1]}]", "2 values here, but 1 before"),
        ("dataset.train=[{input=[1],output=[1]},{input=[0]}]", "pattern 2 has no target"),
        ("train.rule=recirculation", "one projection from `input`"),
        ("augmentation.shift.channels=2", "works on spikes"),
    ] {
        sandbox().fail(&["run", "r.toml", setting], 2, &[cause]);
    }
    sandbox().fail(
        &["run", "r.toml", "population.output.neuron.model=tanh", "loss.kind=binary-cross-entropy"],
        2,
        &["needs `logistic`"],
    );
    sandbox().fail(&["run", "r.toml", "train.rule=chl", "population.hidden.learn=['neuron.tau']"], 2, &["only `bptt`"]);
    assert!(
        sandbox()
            .succeed(&["check", "r.toml", "train.rule=chl", "projection.read.symmetric=false"])
            .stderr
            .contains("cannot teach")
    );
}
