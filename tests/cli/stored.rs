//! Runs that earlier releases wrote, in `tests/stored/`. They are never made again.

use std::path::Path;

use crate::sandbox::{Sandbox, column, distance, read_table, repository};

fn copy(from: &Path, sandbox: &Sandbox, to: &str) {
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (path, to) = (entry.path(), format!("{to}/{}", entry.file_name().display()));
        if path.is_dir() { copy(&path, sandbox, &to) } else { sandbox.write(&to, std::fs::read(path).unwrap()) }
    }
}

#[test]
fn results_of_0_2_0_are_reported_and_scored_again() {
    for (kind, figure, head) in
        [("spiking", "raster", "score.1"), ("rate", "settling", "output.0"), ("stochastic", "distribution", "left.0")]
    {
        let sandbox = Sandbox::new();
        copy(&repository().join("tests/stored/0.2.0").join(kind), &sandbox, "out");
        let results = sandbox.results("out");
        sandbox.succeed(&["report", "out"]);
        assert!(results.summary("epochs") == 3.0 && sandbox.path(&format!("out/figures/{figure}.svg")).exists());
        sandbox.succeed(&["eval", "out", "--out", "again"]);
        let [found, expected] = [sandbox.path("again/predictions.parquet"), results.run_file("predictions.parquet")]
            .map(|path| column(&read_table(path), head));
        assert!(distance(&found, &expected) < 1e-5, "{kind}");
    }
}

#[test]
fn a_run_of_format_1_keeps_its_name_and_its_checkpoints_open() {
    let (sandbox, stored) = (Sandbox::new(), repository().join("tests/stored/format-1/seed1-fd654ba72af8"));
    let folder = format!("out/runs/{}", stored.file_name().unwrap().display());
    copy(&stored, &sandbox, &folder);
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
    assert!(distance(&found, &expected) < 1e-5);
}
