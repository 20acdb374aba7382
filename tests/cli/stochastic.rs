//! Stochastic networks against sums that the tests work out themselves.

use crate::sandbox::{Results, Sandbox, column, distance, numbers, read_table};

/// Nothing is learned, so the results are those of the weights as they are given.
const FROZEN: &str = "train = { epochs = 1, batch_size = 64 }\noptimizer = { weight.rate = 0, model.rate = 0 }\n";

fn bits(state: usize, count: usize) -> Vec<usize> {
    (0..count).rev().map(|unit| state >> unit & 1).collect()
}

/// Each state of `count` units as a target of `visible`.
fn all_states(count: usize) -> String {
    let rows: Vec<_> =
        (0..1 << count).map(|state| format!("{{ target.visible = {:?} }}", bits(state, count))).collect();
    format!("dataset = {{ kind = 'inline', train = [{}] }}\n", rows.join(", "))
}

fn run(text: &str, more: &[&str]) -> Results {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("{FROZEN}{text}"));
    sandbox.run("s.toml", more)
}

fn obtained(results: &Results) -> Vec<f64> {
    column(&read_table(results.run_file("predictions.parquet")), "obtained")
}

/// The share of the draws in each state of a population's first `count` units.
fn frequencies(results: &Results, population: &str, count: usize) -> Vec<f64> {
    let table = read_table(results.run_file("samples.parquet"));
    let units: Vec<_> = (0..count).map(|unit| column(&table, &format!("{population}.{unit}"))).collect();
    let mut shares = vec![0.0; 1 << count];
    for row in 0..table.height() {
        shares[units.iter().fold(0, |state, unit| 2 * state + unit[row] as usize)] += 1.0 / table.height() as f64;
    }
    shares
}

/// For 1,000 independent draws, a frequency is beyond 4 standard deviations with a chance of 6e-5.
#[track_caller]
fn assert_drawn_from(frequencies: &[f64], probabilities: &[f64]) {
    for (found, p) in frequencies.iter().zip(probabilities) {
        assert!(
            (found - p).abs() <= 4.0 * (p * (1.0 - p) / 1000.0).sqrt() + 1e-3,
            "{frequencies:?} for {probabilities:?}"
        );
    }
}

fn normalised(weights: Vec<f64>) -> Vec<f64> {
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

const GOLDEN: &str = "population.visible.neuron = { model = 'binary', bias = [0.1, -0.3, 0.2] }
    projection.within = { from = 'visible', to = 'visible', weight = [[0, 1, -2], [1, 0, 0.5], [-2, 0.5, 0]] }\n";

#[test]
fn three_units_have_the_golden_probabilities_under_every_sampler() {
    let expected =
        [0.116632062, 0.142454722, 0.086403157, 0.173994591, 0.128898363, 0.021306756, 0.259569428, 0.070740922];
    for sampler in ["exact", "anneal", "temper"] {
        let results = run(&(all_states(3) + GOLDEN), &[&format!("train.sampler.kind={sampler}")]);
        assert!(obtained(&results).iter().zip(expected).all(|(found, p)| (found - p).abs() < 1e-9));
        let gain: f64 = expected.iter().map(|p| (0.125 / p).ln() / 8.0).sum();
        assert!(
            (results.summary("information_gain") - gain).abs() < 1e-7
                && results.summary("information_gain_exact") == 1.0
        );
        assert_drawn_from(&frequencies(&results, "visible", 3), &expected);
    }
}

#[test]
fn tempering_weighs_distant_modes_rightly_and_short_annealing_does_not() {
    let text = all_states(4)
        + "population.visible.neuron = { model = 'binary', bias = [-18, -18, -18, -16] }
        projection.within = { from = 'visible', to = 'visible', weight = 12 }";
    let tempered = run(&text, &["train.sampler.kind=temper"]);
    let exact = obtained(&tempered);
    assert!((exact[15] / exact[0] - 2f64.exp()).abs() < 1e-6);
    assert_drawn_from(&frequencies(&tempered, "visible", 4), &exact);
    assert!(frequencies(&run(&text, &["train.sampler.kind=anneal"]), "visible", 4)[15] < exact[15] - 0.1);
}

const WEIGHTS: [[f64; 2]; 3] = [[1.5, -0.7], [-2.0, 1.1], [0.4, 0.9]];
const RESTRICTED: &str = "population.visible.neuron = { model = 'binary', bias = [0.2, 0.5, -0.4] }
    population.hidden = { size = 2, neuron = { model = 'binary', bias = [0.3, -0.6] } }
    projection.code = { from = 'visible', to = 'hidden', weight = [[1.5, -0.7], [-2, 1.1], [0.4, 0.9]] }\n";

/// The weight of each visible state of `RESTRICTED` together with one hidden state.
fn restricted_weights(hidden: usize) -> Vec<f64> {
    let dot = |state: usize, values: &[f64]| -> f64 {
        bits(state, values.len()).into_iter().zip(values).map(|(on, value)| on as f64 * value).sum()
    };
    let nets = Vec::from_iter(WEIGHTS.iter().zip([0.2, 0.5, -0.4]).map(|(row, bias)| bias + dot(hidden, row)));
    (0..8).map(|visible| (dot(visible, &nets) + dot(hidden, &[0.3, -0.6])).exp()).collect()
}

fn restricted_probabilities() -> Vec<f64> {
    normalised((0..8).map(|visible| (0..4).map(|hidden| restricted_weights(hidden)[visible]).sum()).collect())
}

#[test]
fn a_restricted_machine_has_the_same_probabilities_whichever_layer_is_summed_out() {
    // Weights of 0 within a layer keep it from being summed out.
    let within = |name: &str| format!("projection.{name}={{from='{name}',to='{name}',weight=0}}");
    let (visible, hidden) = (within("visible"), within("hidden"));
    for more in [&["train.rule=cd"][..], &[&visible], &[&hidden], &[&visible, &hidden]] {
        let results = run(&(all_states(3) + RESTRICTED), more);
        assert!(distance(&obtained(&results), &restricted_probabilities()) < 1e-12);
        assert_drawn_from(&frequencies(&results, "visible", 3), &restricted_probabilities());
    }
}

#[test]
fn contrastive_divergence_tends_to_the_exact_gradient_as_its_steps_grow() {
    let rows = ["{ target.visible = [1, 1, 0] }"; 20_000].join(",");
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("{FROZEN}dataset = {{ kind = 'inline', train = [{rows}] }}\n{RESTRICTED}"));
    let gradient = |more: &[&str]| {
        numbers(&sandbox.trace("s.toml", &[more, &["train.batch_size=20000"]].concat())["gradients"]["code"]["weight"])
    };
    let exact = gradient(&[]);
    let [one, many] =
        ["train.steps=1", "train.steps=30"].map(|steps| distance(&gradient(&["train.rule=cd", steps]), &exact));
    // The noise of 20,000 chains is about 1% of the gradient.
    assert!(many < 0.03 && one > 0.06, "{one} and {many}");
    assert!(distance(&gradient(&["train.rule=cd", "train.steps=30", "train.persistent=true"]), &exact) < 0.03);
    for sampler in ["train.sampler.kind=anneal", "train.sampler.kind=temper"] {
        assert!(distance(&gradient(&[sampler]), &exact) < 0.02);
    }
}

#[test]
fn a_stack_generates_from_its_top_and_equals_its_first_machine_if_the_second_is_the_transpose() {
    let text = |top: &str, weights: &str| {
        format!(
            "{}{RESTRICTED}population.top = {{ size = 3, neuron = {{ model = 'binary', bias = {top} }} }}
            projection.upper = {{ from = 'hidden', to = 'top', weight = {weights} }}",
            all_states(3)
        )
    };
    let stacked = ["train.rule=cd", "train.epochs=2"];
    let transposed = run(&text("[0.2, 0.5, -0.4]", "[[1.5, -2, 0.4], [-0.7, 1.1, 0.9]]"), &stacked);
    assert!(distance(&obtained(&transposed), &restricted_probabilities()) < 1e-12);

    // With one weight above, the top machine makes the first hidden unit more likely by (1 + e^3) / 2.
    let other = run(&text("0", "[[3, 0, 0], [0, 0, 0]]"), &stacked);
    let priors = normalised(
        vec![0.0, -0.6, 0.3, -0.3]
            .into_iter()
            .enumerate()
            .map(|(k, bias): (_, f64)| bias.exp() * if k < 2 { 2.0 } else { 1.0 + 3f64.exp() })
            .collect(),
    );
    let expected =
        Vec::from_iter((0..8).map(|v| (0..4).map(|h| priors[h] * normalised(restricted_weights(h))[v]).sum::<f64>()));
    assert!(distance(&obtained(&other), &expected) < 1e-12);
    assert_drawn_from(&frequencies(&other, "visible", 3), &expected);
}

#[test]
fn each_machine_of_a_stack_learns_in_its_own_epochs_and_leaves_those_below_alone() {
    let one = all_states(3).replace("{ target.visible = [0, 1, 1] }, ", "") + RESTRICTED;
    let two = one.clone()
        + "population.top = { size = 3, neuron.model = 'binary' }\nprojection.upper = { from = 'hidden', to = 'top', weight = 0.1 }";
    let learns = ["train.rule=cd", "optimizer.weight={rate=0.05,schedule.kind='cosine'}", "optimizer.model.rate=0.05"];
    let [alone, stacked] = [(one, "train.epochs=10"), (two, "train.epochs=20")]
        .map(|(text, epochs)| run(&text, &[&learns[..], &[epochs]].concat()).tensors("best"));
    assert!(alone.iter().all(|(name, tensor)| stacked[name] == *tensor));
    assert!(stacked["upper.weight"] != [0.1; 6] && stacked["hidden.neuron.visible_bias"] != [0.3, -0.6]);
}

/// Forty separate chains of units are too many to list, and yet have probabilities in closed form.
#[test]
fn a_large_network_has_its_information_gain_estimated_and_says_so() {
    let diagonal = format!(
        "{:?}",
        Vec::from_iter((0..40).map(|row| Vec::from_iter((0..40).map(|column| 1.5 * f64::from(row == column)))))
    );
    let machine = format!(
        "dataset = {{ kind = 'inline', train = [{{ target.visible = {:?} }}] }}
        population = {{ visible.neuron = {{ model = 'binary', bias = -1 }}, hidden = {{ size = 40, neuron.model = 'binary' }} }}
        projection.code = {{ from = 'visible', to = 'hidden', weight = {diagonal} }}\n",
        [1; 40]
    );
    let (e, sigmoid) = (|x: f64| x.exp(), |x: f64| 1.0 / (1.0 + (-x).exp()));
    let on = (e(-1.0) + e(0.5)) / (2.0 + e(-1.0) + e(0.5));
    let stack = machine.replace("population = {", "population = { top = { size = 40, neuron.model = 'binary' },")
        + &format!("projection.upper = {{ from = 'hidden', to = 'top', weight = {diagonal} }}");
    let hidden = (1.0 + e(1.5)) / (3.0 + e(1.5));
    for (text, on) in [(machine, on), (stack, hidden * sigmoid(0.5) + (1.0 - hidden) * sigmoid(-1.0))] {
        let sandbox = Sandbox::new();
        sandbox.write("s.toml", format!("{FROZEN}{text}"));
        assert!(sandbox.succeed(&["run", "s.toml", "train.rule=cd", "train.epochs=2"]).stdout.contains("(estimated)"));
        let results = sandbox.results("results/s");
        assert!(
            (results.summary("information_gain") + 40.0 * on.ln()).abs() < 0.5,
            "{} for {}",
            results.summary("information_gain"),
            -40.0 * on.ln()
        );
        assert_eq!(results.summary("information_gain_exact"), 0.0);
    }
}

#[test]
fn one_diffusion_unit_has_the_golden_mean_and_variance() {
    let text = "dataset = { kind = 'inline', train = [{ input = [1], output = [0.25] }] }
        population.output.neuron = { model = 'diffusion', bias = 0.2 }
        projection.feed = { from = 'input', to = 'output', weight = 0.3 }";
    let (mean, variance) = (0.239360, 0.020670f64);
    for sampler in ["exact", "anneal", "temper"] {
        let results = run(text, &[&format!("train.sampler.kind={sampler}")]);
        let draws = column(&read_table(results.run_file("samples.parquet")), "output.0");
        let [first, second] = [1, 2].map(|power| draws.iter().map(|a| (a - mean).powi(power)).sum::<f64>() / 1000.0);
        assert!(
            first.abs() < 4.0 * (variance / 1000.0).sqrt()
                && (second / variance - 1.0).abs() < 4.0 * (2f64 / 1000.0).sqrt(),
            "{sampler}"
        );
        if sampler == "exact" {
            assert!((column(&read_table(results.run_file("predictions.parquet")), "output.0")[0] - mean).abs() < 1e-6);
        }
    }
}

#[test]
fn two_diffusion_units_have_the_density_of_a_plain_quadrature() {
    let text = "dataset = { kind = 'inline', train = [{ target.output = [-0.45] }, { target.output = [0.05] }, { target.output = [0.65] }] }
        population.output.neuron = { model = 'diffusion', bias = 0.05, noise = 0.4 }
        population.hidden = { size = 1, neuron = { model = 'diffusion', bias = -0.1, noise = 0.4, gain = 2 } }
        projection.read = { from = 'hidden', to = 'output', weight = 1.6 }";
    let entropy = |a: f64| (1.0 + a) * (1.0 + a).ln() + (1.0 - a) * (1.0 - a).ln();
    let grid = || (0..2000).map(|k| (f64::from(k) + 0.5) / 1000.0 - 1.0);
    let weight = |a: f64| -> f64 {
        grid().map(|h| (12.5 * (1.6 * a * h + 0.05 * a - 0.1 * h - entropy(a) - entropy(h) / 2.0)).exp()).sum()
    };
    let total = grid().map(weight).sum::<f64>() / 1000.0;
    let results = run(text, &["train.sampler.kind=temper"]);
    assert!(distance(&obtained(&results), &[-0.45, 0.05, 0.65].map(|a| 0.1 * weight(a) / total)) < 1e-4);
    let draws = column(&read_table(results.run_file("samples.parquet")), "output.0");
    let below = grid().filter(|&a| a < 0.0).map(weight).sum::<f64>() / 1000.0 / total;
    assert_drawn_from(&[draws.iter().filter(|&&a| a < 0.0).count() as f64 / 1000.0], &[below]);
}

/// With patterns that clamp different populations, a one-hot one, and weights within the others.
const TANGLED: &str = "[dataset]
    kind = 'inline'
    train = [
      { input = [1, 0.3], clamp.word = [0, 1, 0], output = [1, 0], probability = 0.7 },
      { input = [1, 0.3], clamp.word = [0, 1, 0], output = [1, 1], probability = 0.3 },
      { input = [0, -1], clamp.output = [0, 1], target.word = [1, 0, 0] },
      { input = [1, 1], output = [0, 0] },
    ]
    [population]
    word.neuron = { model = 'binary', one_hot = true, bias = { mean = 0, sd = 1 } }
    hidden = { size = 3, neuron = { model = 'binary', bias = { mean = 0, sd = 1 } } }
    output.neuron = { model = 'binary', bias = { mean = 0, sd = 1 } }
    [projection]
    feed = { from = 'input', to = 'hidden', weight = { mean = 0, sd = 1 } }
    skip = { from = 'input', to = 'output', weight = { mean = 0, sd = 1 } }
    hear = { from = 'word', to = 'hidden', weight = { mean = 0, sd = 1 }, probability = 0.8 }
    say = { from = 'output', to = 'word', weight = { mean = 0, sd = 1 } }
    read = { from = 'hidden', to = 'output', weight = { mean = 0, sd = 1 } }
    inner = { from = 'hidden', to = 'hidden', weight = { mean = 0, sd = 1 } }
    outer = { from = 'output', to = 'output', weight = { mean = 0, sd = 1 } }";

#[test]
fn exact_contrastive_hebbian_learning_is_the_gradient_of_the_information_gain() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("{FROZEN}{TANGLED}"));
    let [diffusion, memory] = ["diffusion.toml", "hippocampus.toml"].map(crate::experiments::shipped);
    for file in [&["s.toml"][..], &[&diffusion, "--variant", "exact"], &[&memory, "population.cortex.size=4"]] {
        let report = sandbox.succeed(&[&["check", "--gradients"], file].concat()).stdout;
        assert!(report.contains("exact contrastive Hebbian") && !report.contains("skipped 1"), "{report}");
    }
}

#[test]
fn kept_chains_give_the_same_bits_with_any_threads_and_from_the_resolved_file() {
    let sandbox = Sandbox::new();
    let wide = "population.hidden={size=600,neuron.bias=0}";
    sandbox.write(
        "tempered.toml",
        format!("train = {{ epochs = 3, batch_size = 3, sampler.kind = 'temper' }}\n{TANGLED}"),
    );
    sandbox.write(
        "persistent.toml",
        format!(
            "train = {{ epochs = 3, rule = 'cd', persistent = true, sampler.chains = 20 }}\n{}{RESTRICTED}",
            all_states(3)
        ),
    );
    for file in [&["tempered.toml"][..], &["persistent.toml", wide, "projection.code.weight={mean=0,sd=0.1}"]] {
        let [one, three] =
            ["1", "3"].map(|threads| sandbox.run(file[0], &[&file[1..], &["--threads", threads]].concat()));
        assert!(one.tensors("last")["hidden.chains"].iter().any(|&state| state > 0.4));
        assert_eq!(one.bytes("last.safetensors"), three.bytes("last.safetensors"));
        let again = sandbox.run(one.run_file("experiment.toml").to_str().unwrap(), &[]);
        assert_eq!(again.run_file("").file_name(), one.run_file("").file_name());
    }
}

#[test]
fn a_label_is_predicted_without_being_seen() {
    let text = "dataset.kind = 'yin-yang'
        population = { hidden = { size = 30, neuron = { model = 'binary', bias = { mean = 0, sd = 2 } } }, output.neuron = { model = 'binary', one_hot = true } }
        projection.feed = { from = 'input', to = 'hidden', weight = { mean = 0, sd = 2 } }
        projection.read = { from = 'hidden', to = 'output', weight = { mean = 0, sd = 0.1 } }";
    for rule in ["train.rule=chl", "train.rule=cd"] {
        let trained = run(text, &[rule, "train.epochs=15", "optimizer.weight.rate=0.05", "optimizer.model.rate=0.05"]);
        assert!(trained.summary("validation_accuracy") > 0.85, "{rule}: {}", trained.summary("validation_accuracy"));
        // Weights that copy the label into the hidden units would give it away in a reconstruction.
        let blind = run(text, &[rule, "projection.feed.weight=0", "projection.read.weight={mean=0,sd=5}"]);
        assert!(blind.summary("validation_accuracy") < 0.4);
    }
}

#[test]
fn what_has_no_equilibrium_or_is_too_large_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("{FROZEN}{TANGLED}"));
    let memory = crate::experiments::shipped("hippocampus.toml");
    sandbox.write("shares.csv", "name,control\nvery easy,0.9\n");
    let human = format!("recall.human='{}'", sandbox.path("shares.csv").display());
    for (arguments, cause) in [
        (&["s.toml", "projection.read.symmetric=false"][..], "symmetric"),
        (&["s.toml", "population.hidden.neuron.model=logistic"], "all stochastic"),
        (&["s.toml", "population.hidden.neuron.model=diffusion"], "one equilibrium"),
        (&["s.toml", "population.output.neuron.one_hot=true"], "never on together"),
        (&["s.toml", "train.rule=cd"], "restricted machine"),
        (&["s.toml", "train.rule=bptt"], "stochastic units"),
        (&["s.toml", "population.hidden.size=60", "train.sampler.kind=exact"], "too many states"),
        (&["s.toml", "train.sampler={kind='temper',temperatures=[4,2,1]}"], "start at 1"),
        (&["s.toml", "train.sampler={kind='temper',chains=100000}"], "values allowed"),
        (&["s.toml", "recall={}"], "no values for `response`"),
        (&["x.toml", "augmentation.flip.on=0.1"], "`binary` units"),
        (&[&memory, "augmentation.flip.on=0.1"], "`one_hot` targets"),
        (&[&memory, "train.sampler.kind=temper"], "needs the sampler `exact`"),
        (&[&memory, &human], "not percent"),
    ] {
        sandbox.fail(&[&["run"], arguments].concat(), 2, &[cause]);
    }
}

/// The hippocampus of `[recall]` with every unit active is an ordinary population whose weights are all alike.
#[test]
fn recall_matches_the_whole_network_listed_and_sampled() {
    let text = "[dataset]
        kind = 'inline'
        train = [
          { clamp = { cue = [1], context = [1] }, target.response = [1, 0, 0], probability = 0.1 },
          { clamp = { cue = [1], context = [1] }, target.response = [0, 1, 0], probability = 0.9 },
        ]
        [population]
        cue.neuron.model = 'binary'
        context.neuron.model = 'binary'
        response.neuron = { model = 'binary', one_hot = true }
        cortex = { size = 2, neuron.model = 'binary' }
        [projection]
        see = { from = 'cue', to = 'cortex', weight = [[0.5, -1]] }
        say = { from = 'response', to = 'cortex', weight = [[-1, 0.3], [1, 0.8], [0.2, -0.5]] }\n";
    let task = "recall={ease.rare=0.1,groups={whole=1,none=0},cortex_rate=0,hippocampus={size=5,active=5,strength=1,spread=0,threshold=3}}";
    let alone = run(text, &[task]);
    let recall = column(&read_table(alone.out.join("recall.parquet")), "recall");
    assert!(distance(&recall[1..], &[obtained(&alone)[0]; 2]) < 1e-6);

    let joined = format!(
        "{text}a = {{ from = 'cue', to = 'hippocampus', weight = 1 }}
        b = {{ from = 'context', to = 'hippocampus', weight = 1 }}
        c = {{ from = 'response', to = 'hippocampus', weight = {:?} }}",
        [[1; 5], [0; 5], [0; 5]]
    );
    let whole =
        run(&joined, &["population.hippocampus={size=5,neuron={model='binary',bias=-3}}", "train.sampler.kind=anneal"]);
    assert!((recall[0] - obtained(&whole)[0]).abs() < 1e-6 && recall[0] > 2.0 * recall[1]);
    assert_drawn_from(&frequencies(&whole, "response", 1)[1..], &recall[..1]);
}

#[test]
fn a_population_that_only_some_patterns_clamp_keeps_its_chains() {
    let network = "population.answer = { size = 1, neuron.model = 'binary' }
        population.cue = { size = 1, neuron.model = 'binary', neuron.bias = 30 }
        projection.link = { from = 'cue', to = 'answer', weight = 1, symmetric = true }
        dataset = { kind = 'inline', train = [{ clamp.cue = [1], target.answer = [1] }, { target.answer = [0] }] }";
    let results = run(network, &["train.rule=chl", "train.sampler.kind=temper"]);
    assert!(results.tensors("last")["cue.chains"].contains(&1.0));
}
