//! Runs that earlier releases wrote, in `tests/stored/`. They are never made again.

use crate::sandbox::{Sandbox, column, read_table, repository};

#[test]
fn a_run_of_format_1_keeps_its_name_and_its_checkpoints_open() {
    let (sandbox, stored) = (Sandbox::new(), repository().join("tests/stored/format-1/seed1-fd654ba72af8"));
    let folder = format!("out/runs/{}", stored.file_name().unwrap().display());
    for file in std::fs::read_dir(&stored).unwrap().map(Result::unwrap) {
        sandbox.write(&format!("{folder}/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
    }
    let arguments = ["run", &format!("{folder}/experiment.toml"), "--out", "out"];
    assert!(sandbox.succeed(&arguments).stderr.contains("finished already"));
    let results = sandbox.results("out");
    assert!(
        read_table(results.out.join("metrics.parquet")).equals_missing(&read_table(stored.join("metrics.parquet")))
    );

    // As if it had been stopped after its last epoch, so that it must be scored from its checkpoints.
    let record = String::from_utf8(results.bytes("run.json")).unwrap();
    sandbox.write(&format!("{folder}/run.json"), record.replace("\"finished\":true", "\"finished\":false"));
    assert!(sandbox.succeed(&arguments).stderr.contains("goes on after epoch 3"));
    let [found, expected] = [results.run_file("predictions.parquet"), stored.join("predictions.parquet")]
        .map(|path| column(&read_table(path), "score.0"));
    assert!(crate::sandbox::distance(&found, &expected) < 1e-5);
}
