//! The files in `experiments/`.

use crate::sandbox::{Sandbox, repository};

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
fn shd_recurrent_runs_on_files_of_its_layout() {
    let [train, test] =
        ["train", "test"].map(|split| format!("dataset.{split}='{}'", crate::hdf5::fixture("half").display()));
    let results = Sandbox::new().run(
        &shipped("shd-recurrent.toml"),
        &[&train, &test, "dataset.channels=700", "dataset.classes=20", "train.epochs=1"],
    );
    assert_eq!(results.summary("parameters"), f64::from(2 * 700 * 128 + 2 * 128 * 128 + 128 * 20));
}
