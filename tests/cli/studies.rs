//! `[sweep]`, `[variant]` and `[select]`.

use polars::prelude::DataFrame;

use crate::sandbox::{EXPERIMENT, Results, Sandbox, column, read_table, texts};

const STUDY: &str = r#"
[sweep]
seed = [1, 2]
"loss.gain" = [2, 4]

[sweep.together]
population.hidden.size = [3, 5]
"projection.feed.weight.mean" = [2.5, 3]

[variant.plain]

[variant."fixed/ $delays"]
projection.feed.learn = ["weight"]
loss.gain = 7

[variant.exact]
simulation.dt = false
population.hidden.size = 4
sweep."train.epochs" = [1, 2]
"#;

fn sandbox(study: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("{EXPERIMENT}{study}"));
    sandbox
}

fn summary(results: &Results) -> DataFrame {
    read_table(results.out.join("summary.parquet"))
}

#[test]
fn every_variant_is_crossed_with_the_axes_that_it_does_not_set() {
    let sandbox = sandbox(STUDY);
    let printed = sandbox.succeed(&["run", "s.toml"]).stdout;
    let results = sandbox.results("results/s");
    let (table, counts) = (summary(&results), [("plain", 8), ("fixed/ $delays", 4), ("exact", 8)]);
    assert_eq!(texts(&table, "variant"), counts.map(|(name, count)| vec![name; count]).concat());
    assert_eq!(column(&table, "loss.gain")[6..10], [4.0, 4.0, 7.0, 7.0]);
    assert_eq!(column(&table, "population.hidden.size")[10..14], [3.0, 5.0, 4.0, 4.0]);
    assert_eq!(column(&table, "epochs")[10..14], [3.0, 3.0, 1.0, 2.0]);
    assert_eq!(std::fs::read_dir(results.out.join("runs")).unwrap().count(), 20);
    assert_eq!(read_table(results.out.join("metrics.parquet")).height(), 12 * 4 + 4 * (2 + 3));

    // A run of the sweep is the run that its settings give alone, and the printed line sums up its seeds.
    let (name, same) = (
        &texts(&table, "run")[7],
        ["seed=2", "loss.gain=4", "population.hidden.size=5", "projection.feed.weight={mean=3,sd=1.5}"],
    );
    assert!(name.starts_with("plain-gain4-size5-mean3-seed2-"));
    assert!(
        std::fs::read(results.out.join("runs").join(name).join("last.safetensors")).unwrap()
            == sandbox.run("x.toml", &same).bytes("last.safetensors")
    );
    let [a, b] = [3, 7].map(|row| 100.0 * column(&table, "train_accuracy")[row]);
    assert!(
        printed.lines().nth(4).unwrap().contains(&format!(
            "{:.2}% ± {:.2}",
            (a + b) / 2.0,
            (a - b).abs() / 2f64.sqrt()
        )),
        "{printed}"
    );

    // Under another label it is still that run.
    assert!(
        sandbox
            .succeed(&[&["run", "x.toml", "--out", "results/s"], &same[..]].concat())
            .stderr
            .contains(&format!("{name} is finished"))
    );
}

#[test]
fn set_and_variant_narrow_a_study() {
    let sandbox = sandbox(STUDY);
    for (arguments, runs) in [
        (&["seed=5"][..], 10),
        (&["--variant=exact"], 8),
        (&["--variant=exact", "sweep.train.epochs=[1,2,3]"], 12),
        (&["--variant=plain", "--variant=exact", "projection.feed.weight={min=0,max=4}", "sweep.seed=false"], 6),
        (&["sweep=false"], 3),
        (&["variant=false"], 8),
    ] {
        let printed = sandbox.succeed(&[&["check", "s.toml"], arguments].concat()).stdout;
        assert!(printed.ends_with(&format!("\n{runs} runs in all\n")), "{arguments:?}: {printed}");
    }
}

#[test]
fn an_axis_is_either_dropped_or_takes_effect() {
    for (study, setting, runs) in [
        ("[sweep]\n'optimizer.weight.rate' = [0.1, 0.2]", "optimizer.weight.kind=sgd", 2),
        ("[sweep]\n'projection.feed.weight.mean' = [2, 3]", "projection.feed.weight={min=1,max=4}", 1),
        ("[sweep]\n'optimizer.weight' = [{ kind = 'sgd' }, { kind = 'adam' }]", "optimizer.weight.rate=0.3", 2),
        ("[sweep]\n'loss.gain' = [2, 3]\n[select]\nover = ['loss.gain']", "sweep=false", 1),
    ] {
        let results = sandbox(study).run("s.toml", &[setting]);
        assert_eq!(
            [summary(&results).height(), std::fs::read_dir(results.out.join("runs")).unwrap().count()],
            [runs; 2],
            "{study}"
        );
    }
}

#[test]
fn a_swept_lesion_is_reported_for_each_of_its_values() {
    let results = sandbox("[sweep]\n'lesion.projections' = [['read'], ['loop']]\n[lesion]\nweights = [1]\nmasks = 1")
        .run("s.toml", &[]);
    let table = read_table(results.out.join("lesions.parquet"));
    assert_eq!(texts(&table, "lesion.projections"), [r#"["read"]"#, r#"["loop"]"#]);
    // Without the readout every sample is a tie.
    assert!(matches!(column(&table, "accuracy")[..], [0.0, 0.5..=1.0]));
}

#[test]
fn one_run_that_fails_does_not_end_the_others() {
    let sandbox = sandbox("[sweep]\n'projection.feed.weight' = [1e9, 2]\n");
    let finished = sandbox.snnx(&["run", "s.toml", "simulation.dt=false"]);
    assert!(finished.status == 1 && finished.stderr.contains("1 of 2 runs failed"), "{}", finished.stderr);
    assert_eq!(column(&summary(&sandbox.results("results/s")), "projection.feed.weight"), [2.0]);
}

#[test]
fn select_never_shows_its_candidates_the_test_split_and_tests_only_the_winner() {
    let study = "[sweep]\nseed = [1, 2]\n'optimizer.weight.rate' = [0, 0.1, 0.0001]\n'loss.gain' = [4, 5]\n[select]\nover = ['optimizer.weight.rate']\n";
    let speakers = EXPERIMENT.replace("{ label = 0, spikes = [[1", "{ label = 0, speaker = 7, spikes = [[1");
    let sandbox = sandbox(study);
    sandbox.write(
        "speakers.toml",
        speakers
            .replace("{ label = 0, spikes", "{ label = 0, speaker = 3, spikes")
            .replace("{ label = 1,", "{ label = 1, speaker = 4,")
            + study,
    );
    for (file, setting, folds, samples) in [
        ("s.toml", "dataset.validation.fraction=0.3", 1, 6.0),
        ("s.toml", "select.folds=3", 3, 9.0),
        ("speakers.toml", "select.folds=speaker", 3, 9.0),
    ] {
        let results = sandbox.run(file, &[setting, "train.monitor=loss"]);
        let (table, candidates) = (summary(&results), 12 * folds);
        assert_eq!(texts(&table, "stage"), [vec!["candidate"; candidates], vec!["final"; 4]].concat());
        let [tests, losses, rates, gains] =
            ["test_accuracy", "validation_loss", "optimizer.weight.rate", "loss.gain"].map(|name| column(&table, name));
        assert!(
            tests[..candidates].iter().all(|test| test.is_nan())
                && tests[candidates..].iter().all(|test| test.is_finite())
        );
        for winner in candidates..candidates + 4 {
            let total = |rate| {
                (0..candidates)
                    .filter(|&row| (rates[row], gains[row]) == (rate, gains[winner]))
                    .map(|row| losses[row])
                    .sum::<f64>()
            };
            assert!([0.0, 0.1, 0.0001].into_iter().all(|rate| total(rates[winner]) <= total(rate)));
        }
        assert_eq!(results.metric("train", "samples").last(), Some(&samples));
        assert_eq!(
            results.metric("validation", "samples")[..3 * folds].iter().sum::<f64>(),
            3.0 * if folds == 1 { 3.0 } else { 9.0 }
        );
    }
}

#[test]
fn a_faulty_study_is_refused_before_any_run_starts() {
    let ten = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";
    let huge = format!("[sweep]\n{}", ["a", "b", "c", "d", "e", "f"].map(|key| format!("{key} = {ten}\n")).concat());
    for (study, causes) in [
        ("[sweep]\nseed = 3", &["no list of values"][..]),
        ("[sweep]\nseed = [1, 2, 1]", &["in the list already"]),
        ("[sweep]\nseed = []", &["no list of values"]),
        ("[sweep]\n'loss.gian' = [1, 2]", &["did you mean `gain`"]),
        ("[sweep]\n'train.epochs' = [1, 0]", &["whole number", "in the run with train.epochs = 0"]),
        ("[sweep.together]\nseed = [1, 2]\n'loss.gain' = [1]", &["has 1 values"]),
        ("[sweep]\nseed = [1, 2]\ntogether.seed = [3]", &["swept twice"]),
        ("[variant.a]\n[variant.b]\nloss.readout = 'first-spike'", &["variant `b`"]),
        ("[sweep]\nseed = [1, 2]\n[select]\nover = ['seed']", &["best seed"]),
        ("[sweep]\n'loss.gain' = [1, 2]\n[select]\nover = ['gain']", &["not swept"]),
        ("[sweep]\n'loss.gain' = [1, 2]\n[select]\nover = ['loss.gain']", &["no validation split"]),
        ("[sweep]\n'loss.gain' = [1, 2]\n[select]\nover = ['loss.gain']\nfolds = 'speaker'", &["a speaker for each"]),
        (&huge, &["more than 100000 runs"]),
    ] {
        let sandbox = sandbox(study);
        sandbox.fail(&["run", "s.toml"], 2, causes);
        assert!(!sandbox.path("results").exists());
    }
    sandbox(STUDY).fail(&["run", "s.toml", "--variant=exakt"], 2, &["did you mean `exact`"]);
}

/// Epochs this short are saved several at once, so the best one often lies between two checkpoints.
#[test]
fn the_best_epoch_is_kept_even_between_checkpoints() {
    let (sandbox, noisy) = (
        Sandbox::new(),
        ["dataset.validation.fraction=0.3", "optimizer.weight={rate=0.5,schedule=false}", "train.monitor=loss"],
    );
    let long = sandbox.run("x.toml", &[&noisy[..], &["train.epochs=60"]].concat());
    let best = long.summary("best_epoch");
    let short = sandbox.run("x.toml", &[&noisy[..], &[&format!("train.epochs={best}")]].concat());
    assert!(best > 1.0 && best < 60.0 && long.tensors("best") == short.tensors("best"), "{best}");
}
