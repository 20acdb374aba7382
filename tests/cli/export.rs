//! `snnx export`. `interchange/check.py` holds the files against other tools.

use rust_hdf5::H5File;

use crate::sandbox::Sandbox;

const STILL: [&str; 3] = ["train.epochs=1", "optimizer.weight.rate=0", "optimizer.delay.rate=0"];

/// The file, and what was printed.
fn export(sandbox: &Sandbox, settings: &[&str], options: &[&str]) -> (H5File, String) {
    let results = sandbox.run("x.toml", &[&STILL[..], settings].concat());
    let path = results.out.join("net.nir");
    let printed = sandbox
        .succeed(&[&["export", results.out.to_str().unwrap(), "--nir", path.to_str().unwrap()], options].concat())
        .stdout;
    (H5File::open(path).unwrap(), printed)
}

fn field(file: &H5File, name: &str) -> Vec<f32> {
    file.dataset(&format!("node/nodes/{name}")).unwrap().read_raw().unwrap()
}

#[test]
fn time_constants_are_seconds_whatever_dt_was() {
    let sandbox = Sandbox::new();
    for clock in ["simulation.dt=1", "simulation.dt=0.25", "simulation.dt=false"] {
        let (file, _) = export(&sandbox, &[clock], &[]);
        let values =
            ["tau_mem", "tau_syn", "w_in", "r", "v_threshold"].map(|name| field(&file, &format!("hidden/{name}")));
        assert_eq!(values, [0.01, 0.005, 0.005, 1.0, 1.0].map(|value| vec![value; 19]));
    }
}

#[test]
fn weights_are_target_by_source_and_a_spike_has_its_effect_in_both_conventions() {
    let sandbox = Sandbox::new();
    let settings =
        ["population.hidden.size=5", "projection.feed={delay=0,weight=[[1,2,3,4,5],[6,7,8,9,10],[11,12,13,14,15]]}"];
    // The area of a spike: 1 for an impulse, and its length in seconds for a pulse.
    for (options, area, spikes) in [(&[][..], 1.0, "impulse"), (&["--pulse", "0.1"], 1e-4, "pulse")] {
        let (file, _) = export(&sandbox, &settings, options);
        assert_eq!(file.dataset("node/nodes/feed/weight").unwrap().shape().unwrap(), [5, 3]);
        assert_eq!(file.dataset("node/metadata/spikes").unwrap().read_vlen_strings().unwrap(), [spikes]);
        let [w_in, r, tau] = ["w_in", "r", "tau_syn"].map(|name| field(&file, &format!("hidden/{name}"))[0]);
        let jumps =
            field(&file, "feed/weight").into_iter().map(|weight| (weight * area * w_in * r / tau * 1e3).round() / 1e3);
        assert_eq!(Vec::from_iter(jumps.take(4)), [1.0, 6.0, 11.0, 2.0]);
    }
}

#[test]
fn each_distinct_delay_is_a_branch_and_rounding_is_reported() {
    let sandbox = Sandbox::new();
    let settings = [
        "population.hidden.size=2",
        "projection.feed={weight=[[1,2],[3,4],[5,6]],delay=[[0,2.4],[2.4,0],[8,1.9]]}",
        "simulation.dt=false",
    ];
    let (file, printed) = export(&sandbox, &settings, &[]);
    assert!(!printed.contains("rounded") && field(&file, "feed_2_delay/delay") == [0.0024; 3]);
    let (file, printed) =
        export(&sandbox, &[&settings[..], &["dataset.validation.fraction=0.3"]].concat(), &["--delay-step", "2"]);
    assert_eq!(
        (field(&file, "feed_1_delay/delay"), field(&file, "feed_1/weight")),
        (vec![0.002; 3], vec![0.0, 3.0, 0.0, 2.0, 0.0, 6.0])
    );
    assert!(
        printed.contains("by 0.150 ms on average, and at most 0.400")
            && printed.contains("the validation accuracy goes from"),
        "{printed}"
    );
    let (file, _) = export(&sandbox, &["projection.feed={delay_kind='axonal',delay=[1,0,3]}"], &[]);
    assert_eq!(field(&file, "feed_delay/delay"), [0.001, 0.0, 0.003]);
}

#[test]
fn what_nir_cannot_express_is_refused_by_name() {
    let sandbox = crate::rate::sandbox();
    for (file, setting, name) in [
        ("x.toml", "population.hidden.neuron.model=adlif", "`adlif`"),
        ("x.toml", "population.output.synapse.model=alpha", "`alpha`"),
        ("x.toml", "population.hidden.neuron.refractory=2", "`refractory`"),
        ("r.toml", "train.epochs=1", "` units of `"),
    ] {
        sandbox.fail(
            &["export", sandbox.run(file, &[setting]).out.to_str().unwrap(), "--nir", "net.nir"],
            2,
            &["NIR cannot", name],
        );
        assert!(!sandbox.path("net.nir").exists());
    }
}
