//! The files in `experiments/`.

use crate::sandbox::{Results, Sandbox, column, read_table, repository, texts};

pub fn shipped(name: &str) -> String {
    repository().join("experiments").join(name).to_str().unwrap().into()
}

#[test]
fn sequence_goes_from_the_worst_delays_to_100_percent() {
    for clock in ["simulation.dt=false", "simulation.dt=0.1"] {
        let results = Sandbox::new().run(&shipped("sequence.toml"), &[clock]);
        let accuracy = results.metric("train", "accuracy");
        assert_eq!((accuracy[0], accuracy[5], results.summary("test_accuracy")), (0.0, 1.0, 1.0));
        assert_eq!(results.tensors("best")["feed.weight"], [1.0; 4]);
    }
}

#[test]
fn yin_yang_is_learned() {
    let results = Sandbox::new().run(&shipped("yin-yang.toml"), &["train.epochs=40"]);
    assert!(results.summary("test_accuracy") > 0.965);
    assert_eq!(results.summary("parameters"), 420.0);
}

#[test]
fn the_speech_experiments_run_on_files_of_their_layout() {
    let [train, test] =
        ["train", "test"].map(|split| format!("dataset.{split}='{}'", crate::hdf5::fixture("half").display()));
    let run =
        |name: &str| Sandbox::new().run(&shipped(name), &[&train, &test, "dataset.validation=false", "train.epochs=1"]);
    assert_eq!(run("shd-recurrent.toml").summary("parameters"), f64::from(2 * 700 * 128 + 2 * 128 * 128 + 128 * 20));
    assert_eq!(run("shd-feedforward.toml").summary("parameters"), f64::from(2 * 700 * 256 + 2 * 256 * 256 + 256 * 20));
}

#[test]
fn every_experiment_is_valid_without_its_data_and_says_how_long_it_takes() {
    for file in std::fs::read_dir(repository().join("experiments")).unwrap().map(|file| file.unwrap().path()) {
        let Ok(text) = std::fs::read_to_string(&file) else { continue };
        assert!(
            text.lines().take_while(|line| line.starts_with('#')).any(|line| line.to_lowercase().contains("takes")),
            "{file:?}"
        );
        assert!(Sandbox::new().succeed(&["check", file.to_str().unwrap(), "seed=1"]).stdout.contains("parameters"));
    }
}

/// One figure for each run of a variant.
fn of_variant(results: &Results, variant: &str, name: &str) -> Vec<f64> {
    let table = read_table(results.out.join("summary.parquet"));
    let rows = texts(&table, "variant").into_iter().zip(column(&table, name));
    rows.filter(|(own, _)| own == variant).map(|(_, figure)| figure).collect()
}

#[test]
fn each_settling_rule_solves_xor_from_nearly_every_seed() {
    let results = Sandbox::new().run(&shipped("xor.toml"), &["train.epochs=1200"]);
    for variant in ["almeida-pineda", "generec", "generec-midpoint", "generec-symmetric", "chl"] {
        let solved =
            of_variant(&results, variant, "test_accuracy").into_iter().filter(|&accuracy| accuracy == 1.0).count();
        assert!(solved >= 18, "{variant}: {solved} of 20");
    }
}

#[test]
fn the_encoder_and_the_family_trees_are_learned() {
    for (file, variants) in [
        ("encoder.toml", &["bptt", "almeida-pineda", "generec", "chl", "recirculation"][..]),
        ("family-trees.toml", &["bptt", "chl"]),
    ] {
        let results = Sandbox::new().run(&shipped(file), &["sweep.seed=[1,2,3]"]);
        for variant in variants {
            let accuracies = of_variant(&results, variant, "test_accuracy");
            assert!(accuracies.iter().sum::<f64>() / 3.0 > 0.8, "{file} {variant}: {accuracies:?}");
        }
    }
}

#[test]
fn every_rule_of_the_comparisons_learns_or_at_least_runs() {
    let results = Sandbox::new().run(&shipped("compare-rules.toml"), &["seed=1", "train.epochs=5"]);
    let accuracies = column(&read_table(results.out.join("summary.parquet")), "validation_accuracy");
    assert!(accuracies.len() == 7 && accuracies.iter().all(|&accuracy| accuracy > 0.7), "{accuracies:?}");

    let data = format!("dataset={{train='{}',test=false,validation=false}}", crate::hdf5::fixture("half").display());
    let results = Sandbox::new().run(&shipped("compare-rules-shd.toml"), &[&data, "train.epochs=1"]);
    assert_eq!(read_table(results.out.join("summary.parquet")).height(), 4);
}

/// Runs the trained network for 20 periods with code of its own.
#[test]
fn the_figure_eight_becomes_a_limit_cycle() {
    let tensors = Sandbox::new().run(&shipped("figure-eight.toml"), &[]).tensors("best");
    let (mut hidden, mut output, mut course) = (vec![0.0; 10], vec![0.5; 2], Vec::new());
    for _ in 0..16 + 20 * 64 {
        let next = |name: &str, now: &[f64], inputs: [&str; 2], function: fn(f64) -> f64| -> Vec<f64> {
            let unit = |unit: usize| {
                let from = |(weights, sources): (&str, &Vec<f64>)| -> f64 {
                    sources
                        .iter()
                        .enumerate()
                        .map(|(k, a)| a * tensors[&format!("{weights}.weight")][k * now.len() + unit])
                        .sum()
                };
                let drive = inputs.into_iter().zip([&hidden, &output]).map(from).sum::<f64>()
                    + tensors[&format!("{name}.neuron.bias")][unit];
                now[unit] + 0.25 / tensors[&format!("{name}.neuron.tau")][unit] * (function(drive) - now[unit])
            };
            (0..now.len()).map(unit).collect()
        };
        (hidden, output) = (
            next("hidden", &hidden, ["loop", "back"], f64::tanh),
            next("output", &output, ["read", "pair"], |x| 1.0 / (1.0 + (-x).exp())),
        );
        course.push([output[0], output[1]]);
    }
    let curve = |tick: f64| [1.0, 2.0].map(|lobes| 0.5 + 0.35 * (lobes * std::f64::consts::TAU * tick / 64.0).sin());
    let apart = |a: &[f64; 2], b: &[f64; 2]| (a[0] - b[0]).hypot(a[1] - b[1]);
    let squares: f64 = (16..272).map(|step| apart(&course[step], &curve(step as f64 + 1.0)).powi(2)).sum();
    let (last, ideal) = (&course[course.len() - 64..], Vec::from_iter((0..640).map(|k| curve(f64::from(k) / 10.0))));
    let farthest = |from: &[[f64; 2]], to: &[[f64; 2]]| {
        from.iter().map(|a| to.iter().map(|b| apart(a, b)).fold(9.0, f64::min)).fold(0.0, f64::max)
    };
    let (error, hausdorff) = ((squares / 512.0).sqrt(), farthest(last, &ideal).max(farthest(&ideal, last)));
    println!("RMS error {error}, Hausdorff distance {hausdorff}");
    assert!(error < 0.02 && hausdorff < 0.06, "{error} and {hausdorff}");
}

#[test]
fn the_semantic_network_names_pictures_and_fails_gracefully() {
    let table =
        read_table(Sandbox::new().run(&shipped("semantic.toml"), &["lesion.masks=10"]).out.join("lesions.parquet"));
    let by_level = |name: &str| -> Vec<f64> {
        let (shares, figures) = (column(&table, "share"), column(&table, name));
        let rows: Vec<_> = shares.into_iter().zip(figures).collect();
        rows.chunk_by(|a, b| a.0 == b.0)
            .map(|level| level.iter().map(|row| row.1).sum::<f64>() / level.len() as f64)
            .collect()
    };
    let correct = by_level("naming.correct");
    assert!(correct.len() == 6 && correct[0] >= 44.0 / 48.0 && correct.is_sorted_by(|a, b| a > b), "{correct:?}");
    let [across, within] = ["naming.cross_domain", "naming.same_domain"].map(|name| by_level(name).iter().sum::<f64>());
    assert!(across < within);
}

#[test]
fn the_boltzmann_encoder_is_solved_in_about_the_published_number_of_cycles() {
    let results = Sandbox::new().run(&shipped("boltzmann-encoder.toml"), &["train.epochs=220"]);
    let epochs = column(&read_table(results.out.join("summary.parquet")), "solved_epoch");
    let within = |most: f64| epochs.iter().filter(|&&epoch| epoch <= most).count();
    assert!(epochs.len() == 100 && within(55.0) < 50 && within(220.0) > 50);
}

#[test]
fn one_to_many_is_learned_by_the_default_and_by_tempering_but_not_by_short_annealing() {
    let results = Sandbox::new().run(&shipped("one-to-many.toml"), &["sweep.seed=[1]"]);
    let gains = ["exact", "tempered", "annealed"].map(|variant| of_variant(&results, variant, "information_gain")[0]);
    assert!(gains[0] < 0.1 && gains[1] < 0.1 && gains[2] > 0.1, "{gains:?}");
}

#[test]
fn the_diffusion_network_tells_one_peak_from_two() {
    let results = Sandbox::new().run(&shipped("diffusion.toml"), &["--variant", "exact"]);
    let draws = column(&read_table(results.run_file("samples.parquet")), "output.0");
    for (question, draws) in draws.chunks(1000).enumerate() {
        let [low, high] = [-1.0, 1.0].map(|side| draws.iter().filter(|&&a| side * a > 0.3).count());
        assert!(if question < 2 { low + high < 130 } else { low > 360 && high > 360 }, "{question}: {low} and {high}");
    }
}

#[test]
fn the_deep_belief_net_generates_bars_and_stripes() {
    let more = ["--variant", "stack", "seed=1", "loss.kind=squared"];
    let results = Sandbox::new().run(&shipped("deep-belief.toml"), &more);
    assert!(results.summary("information_gain") < 0.3 && results.summary("information_gain_exact") == 1.0);
}

#[test]
fn amnesics_recall_only_what_the_cortex_favours() {
    let results = Sandbox::new().run(&shipped("hippocampus.toml"), &[]);
    let recall = column(&read_table(results.out.join("recall.parquet")), "recall");
    let [control, amnesic, none, _] = recall.as_chunks::<5>().0 else { panic!("{recall:?}") };
    assert!(control.is_sorted_by(|a, b| a > b) && control[4] >= 0.45, "{control:?}");
    assert!(
        amnesic[0] >= 0.5 && amnesic[0] >= none[0] + 0.2 && amnesic[1] <= 0.3 && amnesic[3].max(amnesic[4]) <= 0.06
    );
}
