//! What `snnx run` leaves on disk, and what it does with what is there.

use crate::sandbox::{Sandbox, column, read_table};

#[test]
fn the_files_and_columns_are_those_of_the_manual() {
    let sandbox = Sandbox::new();
    let finished = sandbox.succeed(&["run", "x.toml"]);
    let results = sandbox.results("results/x");
    assert_eq!(finished.stderr.lines().filter(|line| line.starts_with("epoch ")).count(), 3);
    assert!(finished.stdout.contains(&sandbox.name("x.toml", &[])));

    let columns =
        |path| read_table(path).get_column_names().iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" ");
    let splits = "train_accuracy train_loss validation_accuracy validation_loss test_accuracy test_loss";
    assert_eq!(
        columns(results.out.join("summary.parquet")),
        format!("run variant seed parameters epochs best_epoch train_seconds {splits} peak_memory")
    );
    for path in [results.out.join("metrics.parquet"), results.run_file("metrics.parquet")] {
        assert_eq!(
            columns(path),
            "run epoch split loss accuracy samples seconds spikes.hidden silent.hidden grazing.hidden"
        );
    }
    assert_eq!(columns(results.run_file("predictions.parquet")), "sample split label prediction score.0 score.1");
    assert_eq!(
        Vec::from_iter(results.tensors("best").into_keys()).join(" "),
        "feed.delay feed.weight loop.delay loop.weight read.delay read.weight"
    );
    for (extension, start) in [("svg", &b"<svg"[..]), ("pdf", b"%PDF"), ("png", b"\x89PNG")] {
        assert!(
            std::fs::read(results.out.join(format!("figures/learning-curve.{extension}"))).unwrap().starts_with(start)
        );
    }

    assert!(results.summary("validation_accuracy").is_nan());
    assert_eq!((results.metric("train", "epoch"), results.metric("test", "epoch")), (vec![1.0, 2.0, 3.0], vec![3.0]));
    let predictions = read_table(results.run_file("predictions.parquet"));
    let [first, second] = ["score.0", "score.1"].map(|name| column(&predictions, name));
    let loss = ((second[0] - first[0]).exp().ln_1p() + (first[1] - second[1]).exp().ln_1p()) / 2.0;
    assert!((results.summary("test_loss") - loss).abs() < 1e-12);
}

#[test]
fn a_finished_run_is_kept_and_a_changed_one_gets_its_own_folder() {
    let sandbox = Sandbox::new();
    sandbox.succeed(&["run", "x.toml"]);
    let record = sandbox.results("results/x").run_file("run.json");
    let before = std::fs::read(&record).unwrap();
    assert!(sandbox.succeed(&["run", "x.toml"]).stderr.contains("finished already"));
    sandbox.succeed(&["run", "x.toml", "seed=2"]);
    assert_eq!(std::fs::read(&record).unwrap(), before);
    assert_eq!(std::fs::read_dir(sandbox.path("results/x/runs")).unwrap().count(), 2);
}

#[test]
fn a_run_outlives_the_reader_of_its_progress() {
    let (sandbox, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
    drop(reader);
    assert!(sandbox.command(&["run", "x.toml"]).stderr(writer).output().unwrap().status.success());
    let best = sandbox.results("results/x").run_file("best.safetensors");
    std::fs::write(&best, "cut short").unwrap();
    assert!(sandbox.succeed(&["run", "x.toml"]).stderr.contains("best.safetensors"));
    std::fs::remove_file(best).unwrap();
    assert!(sandbox.succeed(&["run", "x.toml"]).stderr.contains("best.safetensors is missing"));
}
